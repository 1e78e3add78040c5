package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice/sluice/engine/retry"
)

// final marks a fault that sluice itself found, and that no retry will mend.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// errNoDataNode says that the NameNode found no place for a block.
var errNoDataNode = errors.New("no DataNode can take the data")

// passingExceptions are those that a NameNode throws while it starts, fails over or sheds load.
var passingExceptions = map[string]bool{
	"StandbyException": true, "RetriableException": true, "SafeModeException": true,
	"NotReplicatedYetException": true, "LeaseExpiredException": true, "RecoveryInProgressException": true,
	"ObserverRetryOnActiveException": true, "CallQueueOverflowException": true,
}

func passing(err error) bool { return retry.IsTransient(err) }

// explain words an error of the library, and marks it if it may pass. A broken connection comes
// out as text alone: the io.EOF in it would pass for the end of a file.
func (c *client) explain(err error) error {
	if err == nil || passing(err) || errors.As(err, new(final)) {
		return err
	}
	err = bare(err)
	c.mu.Lock()
	netErr := c.netErr
	c.mu.Unlock()
	text := err.Error()
	dns, _ := errors.AsType[*net.DNSError](netErr)
	var remote hdfs.Error
	switch {
	case strings.Contains(text, "SASL handshake") && netErr == nil && !kdcUnreachable(err):
		return fmt.Errorf("the Kerberos login to the NameNode failed; check dfs.namenode.kerberos.principal (%s) and that the cluster uses Kerberos: %s",
			c.store.servicePrincipal, text)
	case errors.As(err, &remote):
		return explainException(remote)
	case errors.Is(err, hdfs.ErrErasureCoded):
		return errErasureCoded
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w for the HDFS user %s", fs.ErrPermission, c.store.user())
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrInvalid), errors.Is(err, syscall.ENOTDIR):
		return err
	case dns != nil && dns.IsNotFound && len(c.store.known) == 1:
		return fmt.Errorf("there is no host %s: if it is a name service, give its NameNodes in hadoopConfig or HADOOP_CONF_DIR", dns.Name)
	case text == "unexpected sequence number" && c.store.kerberos == nil:
		return errors.New("the NameNode refused a login without Kerberos: set haveKerberos, with a keytab or after kinit")
	case text == "invalid checksum":
		return errors.New("every replica of a block is corrupt: see hdfs fsck")
	case text == "EOF", text == "unexpected EOF":
		text = "the connection was closed"
	}
	return retry.Transient(errors.New(text))
}

func explainException(remote hdfs.Error) error {
	return classifyException(remote.Exception()[strings.LastIndexAny(remote.Exception(), ".$")+1:], remote.Message())
}

func classifyException(class, message string) error {
	reason, _, _ := strings.Cut(message, "\n")
	err := fmt.Errorf("%s (%s)", reason, class)
	switch {
	case passingExceptions[class], strings.Contains(reason, "safe mode"):
		return retry.Transient(err)
	case strings.Contains(reason, "minReplication"):
		return retry.Transient(fmt.Errorf("%w: %w", errNoDataNode, err))
	case class == "FileNotFoundException":
		return fs.ErrNotExist
	case class == "AccessControlException":
		return fmt.Errorf("%w: %s", fs.ErrPermission, reason)
	case strings.Contains(reason, "rename destination directory is not empty"):
		return fs.ErrExist
	}
	return err
}
