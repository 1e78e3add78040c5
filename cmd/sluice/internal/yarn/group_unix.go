//go:build unix

package yarn

import (
	"os/exec"
	"syscall"
)

// ownGroup gives a command a process group, all of which ends when the command is cancelled.
func ownGroup(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
