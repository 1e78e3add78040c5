//go:build !unix

package yarn

import "os/exec"

func ownGroup(*exec.Cmd) {}
