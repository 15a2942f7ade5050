package peek

import "errors"

// canPeekPipes is false because macOS has nothing like tee(2).
const canPeekPipes = false

func peekPipe(int, []byte) (int, error) { return 0, errors.ErrUnsupported }
