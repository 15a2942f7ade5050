package proctree

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A fake runs from init, where it is sure to be on the main thread.
func init() {
	name := os.Getenv("PROCTREE_FAKE")
	if name == "" {
		return
	}
	for {
		fakes[name]()
	}
}

// Each of the fakes is run again if it returns, as after an interrupted call.
var fakes = map[string]func(){
	"read":  readLine,
	"readv": func() { _, _ = unix.Readv(0, [][]byte{make([]byte, 1)}) },
	"splice": func() {
		var ends [2]int
		check(unix.Pipe(ends[:]))
		_, _ = unix.Splice(0, nil, ends[1], nil, 1, 0)
	},
	"pselect": func() {
		const high = 100
		check(unix.Dup3(0, high, 0))
		var set unix.FdSet
		set.Set(high)
		_, _ = unix.Pselect(high+1, &set, nil, nil, nil, nil)
	},
	"ppoll": func() {
		_, _ = unix.Ppoll([]unix.PollFd{{Fd: -1, Events: unix.POLLIN}, {Fd: 0, Events: unix.POLLIN}}, nil, nil)
	},
	"epoll":        func() { epollWait(epollOn(0)) },
	"nested-epoll": func() { epollWait(epollOn(epollOn(epollOn(0)))) },
	"polled-epoll": func() { _, _ = unix.Poll([]unix.PollFd{{Fd: int32(epollOn(0)), Events: unix.POLLIN}}, -1) },
	"epoll_pwait2": func() {
		var event unix.EpollEvent
		_, _, errno := unix.Syscall6(unix.SYS_EPOLL_PWAIT2, uintptr(epollOn(0)), uintptr(unsafe.Pointer(&event)), 1, 0, 0, 0)
		if errno != unix.EINTR {
			readLine() // Linux before 5.11.
		}
	},
	"open": func() { _, _ = must(os.Open(os.Args[1])).Read(make([]byte, 1)) },

	"poll-hangup": func() {
		fmt.Println("ready")
		_, _ = unix.Ppoll([]unix.PollFd{{Fd: 0}}, nil, nil)
	},
	"unused-epoll": func() {
		epollOn(0)
		fmt.Println("ready")
		_, _ = unix.Ppoll(nil, nil, nil)
	},
	"sleep": func() { time.Sleep(time.Hour) },
	"spin-and-read": func() {
		spinning := make(chan struct{})
		go func() {
			for close(spinning); ; {
				runtime.Gosched()
			}
		}()
		<-spinning
		readLine()
	},
	"supervise": func() {
		time.AfterFunc(time.Hour, func() {})
		cmd := exec.Command("cat")
		cmd.Stdin = os.Stdin
		check(cmd.Run())
	},
	"serve": func() {
		for _, address := range os.Args[1:] {
			listener := must(net.Listen("tcp", address))
			defer listener.Close()
			defer must(net.Dial("tcp", listener.Addr().String())).Close()
			fmt.Println(listener.Addr().(*net.TCPAddr).Port)
		}
		defer must(net.ListenPacket("udp", "127.0.0.1:0")).Close()
		fmt.Println("ready")
		readLine()
	},
	"serve-isolated": func() {
		self := must(os.Executable())
		cmd := exec.Command(self)
		cmd.Env, cmd.Stdin, cmd.Stdout = []string{"PROCTREE_FAKE=listen"}, os.Stdin, os.Stdout
		cmd.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET}
		fmt.Println("refused:", cmd.Run(), "ready")
		readLine()
	},
	"listen": func() {
		defer must(net.Listen("tcp4", ":4242")).Close()
		fmt.Println("ready")
		readLine()
	},
	"private": func() {
		check(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
		fmt.Println("ready")
		readLine()
	},
	"hidepid": func() {
		if err := unix.Mount("proc", "/proc", "proc", 0, "hidepid=ptraceable"); err != nil {
			fmt.Println("refused:", err)
			os.Exit(1)
		}
		check(unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
		check(os.Setenv("PROCTREE_FAKE", ""))
		check(unix.Exec("/proc/self/exe", os.Args, os.Environ()))
	},
	"headless": func() {
		go func() {
			runtime.LockOSThread()
			check(exec.Command("tail", "-f", "/dev/null").Start())
			listener := must(net.Listen("tcp", "127.0.0.1:0"))
			fmt.Println(listener.Addr().(*net.TCPAddr).Port, "ready")
			readLine()
			listener.Close()
			readLine()
		}()
		_, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0) // This thread alone.
	},
}

func readLine() {
	if !bufio.NewScanner(os.Stdin).Scan() {
		os.Exit(0)
	}
}

func epollOn(fd int) int {
	set := must(unix.EpollCreate1(0))
	check(unix.EpollCtl(set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
	return set
}

func epollWait(set int) { _, _ = unix.EpollWait(set, make([]unix.EpollEvent, 1), -1) }
