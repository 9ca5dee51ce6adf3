package server_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/server"
)

// selfSigned makes a certificate for 127.0.0.1.
func selfSigned(t *testing.T) (server.TLS, *x509.CertPool) {
	t.Helper()
	key := sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der := sure(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	roots := x509.NewCertPool()
	roots.AddCert(sure(x509.ParseCertificate(der)))
	return server.TLS{Cert: write("CERTIFICATE", der), Key: write("PRIVATE KEY", sure(x509.MarshalPKCS8PrivateKey(key)))}, roots
}

func TestGRPCOverTLS(t *testing.T) {
	files, roots := selfSigned(t)
	r := newGRPCRig(t, server.Config{TLS: files})
	if err := r.set(r.ctx, "a", "k", nil); status.Code(err) != codes.Unavailable {
		t.Errorf("without TLS: %v", err)
	}
	r.data = pb.NewDataClient(r.dial(grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, ""))))
	r.ok(r.set(r.ctx, "a", "k", make([]byte, 1<<20)))
	sure(r.data.Get(r.ctx, &pb.GetRequest{Tree: "a", Key: []byte("k")}))
	r.settle()
}

// The first address is taken, so even without the checks nothing would listen on the second.
func TestStartDemandsTLSAndTokensOffLoopback(t *testing.T) {
	files, _ := selfSigned(t)
	taken := sure(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = taken.Close() }()
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		for want, files := range map[string]server.TLS{"needs a TLS certificate": {}, "will need tokens": files} {
			_, err := server.Start(server.Config{GRPC: taken.Addr().String(), HTTP: address, TLS: files, Store: lattice.Options{FS: vfs.NewMem()}})
			if !errors.Is(err, lattice.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("on %s: %v", address, err)
			}
		}
	}
}
