// Package pgtest runs a real PostgreSQL for tests, on loopback and in a temporary folder.
package pgtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing is why Start fails on a machine without PostgreSQL.
var ErrMissing = errors.New("PostgreSQL is not installed (Debian: apt install postgresql)")

// A Server is a PostgreSQL of a test's own.
type Server struct {
	URL string // of its one database

	bin, folder string
	flags       []string
	owner       *syscall.Credential
	process     *exec.Cmd
}

// Start makes a new cluster and starts it. Each setting is a "name=value".
func Start(settings ...string) (_ *Server, err error) {
	onPath, _ := exec.LookPath("initdb")
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb := cmp.Or(append(installed, onPath)...)
	if initdb == "" {
		return nil, ErrMissing
	}
	s := &Server{bin: filepath.Dir(initdb)}
	if s.folder, err = os.MkdirTemp("", "rsscloud-postgres"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.dropRoot(); err != nil {
		return nil, err
	}
	if out, err := s.command("initdb", "-D", "data", "-U", "rsscloud", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	s.URL = "postgres://rsscloud@" + free.Addr().String() + "/postgres?sslmode=disable"
	s.flags = []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(free.Addr().(*net.TCPAddr).Port), "-k", ""}
	for _, setting := range settings {
		s.flags = append(s.flags, "-c", setting)
	}
	return s, s.Resume()
}

// dropRoot gives the folder to an ordinary user, since PostgreSQL refuses to run as root.
func (s *Server) dropRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	s.owner = new(syscall.Credential)
	if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &s.owner.Uid, &s.owner.Gid); err != nil {
		return err
	}
	return os.Chown(s.folder, int(s.owner.Uid), int(s.owner.Gid))
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = s.folder, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Resume starts a server that has crashed, and waits until it answers.
func (s *Server) Resume() error {
	log, err := os.OpenFile(filepath.Join(s.folder, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	s.process = s.command("postgres", s.flags...)
	s.process.Stderr = log
	if err := s.process.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := pgx.Connect(ctx, s.URL); err == nil {
			return conn.Close(ctx)
		}
	}
	return fmt.Errorf("PostgreSQL did not start:\n%s", s.Log())
}

// Crash stops the server without a checkpoint, so that its next start recovers from the write-ahead log.
func (s *Server) Crash() {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // it may have ended by itself
		_ = s.process.Wait()
	}
	s.process = nil
}

// PID is that of the server's first process, whose children do the work.
func (s *Server) PID() int { return s.process.Process.Pid }

// Log is what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.folder, "log"))
	return string(log)
}

// Close stops the server and deletes its data.
func (s *Server) Close() {
	s.Crash()
	os.RemoveAll(s.folder)
}
