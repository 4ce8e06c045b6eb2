// Package pgtest runs a real PostgreSQL for tests, on loopback and in a temporary folder.
package pgtest

import (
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

// ErrMissing is the error from Start on a machine without PostgreSQL.
var ErrMissing = errors.New("PostgreSQL is not installed (Debian: apt install postgresql)")

// A Server is a PostgreSQL server that a test has started.
type Server struct {
	URL string // of its one database

	binDir  string // holds PostgreSQL's programs
	folder  string // holds the server's data and log
	flags   []string
	owner   *syscall.Credential // nil unless the test runs as root
	process *exec.Cmd
}

// Start creates a server with empty data, and starts it. Each setting has the form name=value.
func Start(settings ...string) (*Server, error) {
	binDir, err := findBinDir()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "rsscloud-postgres")
	if err != nil {
		return nil, err
	}
	s := &Server{binDir: binDir, folder: folder}
	if err := s.createAndStart(settings); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// findBinDir looks where Debian installs PostgreSQL's programs, and then on the PATH.
func findBinDir() (string, error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Only a bad pattern is an error.
	if len(installed) > 0 {
		return filepath.Dir(installed[0]), nil
	}
	onPath, err := exec.LookPath("initdb")
	if err != nil {
		return "", ErrMissing
	}
	return filepath.Dir(onPath), nil
}

func (s *Server) createAndStart(settings []string) error {
	if err := s.dropRoot(); err != nil {
		return err
	}
	initdb := s.command("initdb", "-D", "data", "-U", "rsscloud", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	port, err := freePort()
	if err != nil {
		return err
	}
	s.URL = "postgres://rsscloud@127.0.0.1:" + port + "/postgres?sslmode=disable"
	s.flags = []string{"-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""}
	for _, setting := range settings {
		s.flags = append(s.flags, "-c", setting)
	}
	return s.Resume()
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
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
	cmd := exec.Command(filepath.Join(s.binDir, name), args...)
	cmd.Dir = s.folder
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Resume starts the server, for the first time or after a Crash, and waits until it answers.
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
	for ctx.Err() == nil {
		if conn, err := pgx.Connect(ctx, s.URL); err == nil {
			return conn.Close(ctx)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("PostgreSQL did not start:\n%s", s.Log())
}

// Crash stops the server without a checkpoint, so that its next start recovers from the write-ahead log.
func (s *Server) Crash() {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // It may already have ended by itself.
		_ = s.process.Wait()
	}
	s.process = nil
}

// PID returns the id of the server's main process, whose children do the work.
func (s *Server) PID() int { return s.process.Process.Pid }

// Log returns what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.folder, "log"))
	return string(log)
}

// Close stops the server and deletes its data.
func (s *Server) Close() {
	s.Crash()
	os.RemoveAll(s.folder)
}
