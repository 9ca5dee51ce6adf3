package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// A process is a "lattice serve", with what it logged of itself.
type process struct {
	cmd            *exec.Cmd
	Msg, GRPC, Dir string
}

// startServer returns once the server is listening, on ports of its own.
func startServer(workDir string, env []string, args ...string) (*process, error) {
	p := &process{cmd: exec.Command("lattice", append([]string{"serve", "--grpc=127.0.0.1:0", "--http=127.0.0.1:0", "--log-format=json"}, args...)...)}
	p.cmd.Dir, p.cmd.Env = workDir, append([]string{}, env...)
	stderr, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	var said string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said += lines.Text() {
		if json.Unmarshal(lines.Bytes(), p) == nil && p.Msg == "serving" {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // It ends with the process.
			return p, nil
		}
	}
	return nil, fmt.Errorf("%w: %s", p.cmd.Wait(), said)
}

// kill does nothing to a process that has ended.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// scriptServe is "serve ARG...", which runs a server at $ADDR until the script ends.
func scriptServe(ts *testscript.TestScript, _ bool, args []string) {
	p, err := startServer(ts.MkAbs("."), nil, args...)
	ts.Check(err)
	ts.Defer(p.kill)
	ts.Setenv("ADDR", p.GRPC)
}

// scriptMute is "mute", which holds $ADDR and hangs up on whoever calls.
func scriptMute(ts *testscript.TestScript, _ bool, _ []string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { ts.Check(l.Close()) })
	ts.Setenv("ADDR", l.Addr().String())
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_ = c.Close()
		}
	}()
}

// scriptCertificate is "certificate CERT KEY", which writes a self-signed one for loopback.
func scriptCertificate(ts *testscript.TestScript, _ bool, files []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	for i, block := range []*pem.Block{{Type: "CERTIFICATE", Bytes: certificate}, {Type: "PRIVATE KEY", Bytes: key}} {
		ts.Check(os.WriteFile(ts.MkAbs(files[i]), pem.EncodeToMemory(block), 0o600))
	}
}
