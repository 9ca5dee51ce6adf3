//go:build server

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/server"
)

// A remote is a server in a process of its own.
type remote struct {
	GRPC, HTTP string // Valkey's one address is the first
	process    *exec.Cmd
}

// startServer starts the job's engine on a new directory, and returns once it is listening.
func (c *child) startServer(disk diskModel) (_ *remote, err error) {
	j := c.job
	j.Task, j.Serves, j.Disk = taskServe, c.Task, disk
	if j.Dir, err = os.MkdirTemp(c.Dir, "server-"); err != nil {
		return nil, err
	}
	if c.Engine == valkeyName {
		return startValkey(j.Dir)
	}
	cmd, err := childCommand(context.Background(), j)
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	r := &remote{process: cmd}
	if err := json.NewDecoder(bufio.NewReader(stdout)).Decode(r); err != nil {
		return nil, errors.Join(fmt.Errorf("the server did not say where it listens: %w", err), r.Close())
	}
	return r, nil
}

// Close ends the server, which does not drain, since its disk may be slow.
func (r *remote) Close() error {
	_ = r.process.Process.Signal(syscall.SIGTERM) // If it has ended, Wait says how.
	defer time.AfterFunc(5*time.Second, func() { _ = r.process.Process.Kill() }).Stop()
	return r.process.Wait()
}

// serve is the task of a server's process.
func serve(c *child) error {
	start := serveLattice
	if c.Engine == etcdName {
		start = serveEtcd
	}
	r, err := start(c)
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	err = c.profile(fmt.Sprint("server ", c.Serves), func() error {
		err := json.NewEncoder(os.Stdout).Encode(r)
		<-ctx.Done()
		return err
	})
	if stop(); err == nil {
		os.Exit(0)
	}
	return err
}

func serveLattice(c *child) (*remote, error) {
	fs, _ := c.Disk.mount()
	s, err := server.Start(server.Config{Dir: c.storeDir(), GRPC: "127.0.0.1:0", HTTP: "127.0.0.1:0", Store: lattice.Options{FS: fs}})
	if err != nil {
		return nil, err
	}
	s.TuneProcess()
	return &remote{GRPC: s.GRPCAddr(), HTTP: s.HTTPAddr()}, nil
}

func serveEtcd(c *child) (*remote, error) {
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	at := func(i int) []url.URL { return []url.URL{{Scheme: "http", Host: "127.0.0.1:" + ports[i]}} }
	cfg := embed.NewConfig()
	cfg.Dir, cfg.LogLevel = c.storeDir(), "error"
	// With HTTP on a port of its own, gRPC is served directly, which is the faster.
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls, cfg.ListenClientHttpUrls = at(0), at(0), at(1)
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls, cfg.EnableGRPCGateway = at(2), at(2), true
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	e, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, err
	}
	<-e.Server.ReadyNotify()
	return &remote{GRPC: at(0)[0].Host, HTTP: at(1)[0].Host}, nil
}

func startValkey(dir string) (*remote, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("valkey-server", "--bind", "127.0.0.1", "--port", ports[0], "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &remote{GRPC: "127.0.0.1:" + ports[0], process: cmd}
	for range 1000 {
		if conn, err := net.Dial("tcp", r.GRPC); err == nil {
			return r, conn.Close()
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil, errors.Join(errors.New("valkey-server did not begin to listen"), r.Close())
}

// freePorts is for the servers that cannot choose their own.
func freePorts(n int) (ports []string, _ error) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }() // It was never used.
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
