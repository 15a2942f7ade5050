// Package doctor finds what keeps drover from working well on a machine, and says how to mend it.
package doctor
