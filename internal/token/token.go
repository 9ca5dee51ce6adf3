// Package token keeps a server's tokens, as hashes, in a file beside its store. That is apart from
// the log, so a token can be revoked while writes are stuck.
package token

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/fault"
)

// A Role is what a token allows. Each allows all that those before it do. The values are stored.
type Role int32

// The roles.
const (
	Read Role = iota + 1
	Write
	Admin
)

// A Token is all that is kept of one.
type Token struct {
	ID      string    `json:"id"`
	Role    Role      `json:"role"`
	Tenant  string    `json:"tenant,omitempty"`
	Note    string    `json:"note,omitempty"`
	Created time.Time `json:"created"`
	// Hash is the SHA-256 of its secret, which is random and too long to guess.
	Hash string `json:"hash"`

	valid  context.Context
	revoke context.CancelFunc
}

// Valid returns a context that ends when the token is revoked.
func (t *Token) Valid() context.Context { return t.valid }

// A Keeper holds the tokens of a store, whose directory the caller has locked.
type Keeper struct {
	disk     vfs.FS
	path     string
	changing sync.Mutex
	byHash   atomic.Pointer[map[string]*Token]
}

// File is the name of the tokens' file.
const File = "TOKENS"

// Open reads the tokens in a store's directory, if there are any.
func Open(disk vfs.FS, dir string) (*Keeper, error) {
	k := &Keeper{disk: disk, path: disk.PathJoin(dir, File)}
	list, err := k.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	byHash := map[string]*Token{}
	for _, t := range list {
		if t == nil || t.Role < Read || t.Role > Admin || (t.Role == Admin) != (t.Tenant == "") {
			return nil, &fault.Damage{File: k.path, Reason: "it has a token that is not valid"}
		}
		t.valid, t.revoke = context.WithCancel(context.Background())
		byHash[t.Hash] = t
	}
	k.byHash.Store(&byHash)
	return k, nil
}

func (k *Keeper) read() (list []*Token, _ error) {
	f, err := k.disk.Open(k.path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(f)
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	body := data[:max(len(data)-len(trailer(nil)), 0)]
	if string(data[len(body):]) != trailer(body) {
		return nil, &fault.Damage{File: k.path, Reason: "it does not match its checksum"}
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fault.DamageTo(k.path, err)
	}
	return list, nil
}

// trailer returns the line that ends the file. Without it, one flipped bit could change a role or a tenant.
func trailer(body []byte) string {
	return fmt.Sprintf("\nchecksum %08x\n", crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Find returns the token that has a secret, or nil.
func (k *Keeper) Find(secret string) *Token { return (*k.byHash.Load())[hash(secret)] }

// List returns them all, oldest first.
func (k *Keeper) List() []*Token { return sorted(*k.byHash.Load()) }

func sorted(byHash map[string]*Token) []*Token {
	return slices.SortedFunc(maps.Values(byHash), func(a, b *Token) int { return a.Created.Compare(b.Created) })
}

// Create stores a new token, and returns it with its secret.
func (k *Keeper) Create(role Role, tenant, note string) (_ *Token, secret string, _ error) {
	t := &Token{ID: strings.ToLower(rand.Text()[:12]), Role: role, Tenant: tenant, Note: note, Created: time.Now().UTC()}
	secret = "lattice_" + t.ID + "_" + rand.Text()
	t.Hash = hash(secret)
	t.valid, t.revoke = context.WithCancel(context.Background())

	k.changing.Lock()
	defer k.changing.Unlock()
	byHash := maps.Clone(*k.byHash.Load())
	byHash[t.Hash] = t
	if err := k.write(byHash); err != nil {
		return nil, "", err
	}
	k.byHash.Store(&byHash)
	return t, secret, nil
}

// Revoke ends the tokens that match, and returns how many. They stop working at once, even if that
// cannot be stored, and are then still listed.
func (k *Keeper) Revoke(match func(*Token) bool) (n int, _ error) {
	k.changing.Lock()
	defer k.changing.Unlock()
	byHash := maps.Clone(*k.byHash.Load())
	for hash, t := range byHash {
		if match(t) {
			t.revoke()
			delete(byHash, hash)
			n++
		}
	}
	if n == 0 {
		return 0, nil
	}
	if err := k.write(byHash); err != nil {
		return 0, fmt.Errorf("it is revoked only until the server stops: %w", err)
	}
	k.byHash.Store(&byHash)
	return n, nil
}

func (k *Keeper) write(byHash map[string]*Token) error {
	data, err := json.MarshalIndent(sorted(byHash), "", "  ")
	if err != nil {
		return err
	}
	temp := k.path + ".tmp"
	if err := k.disk.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.Install(k.disk, temp, k.path, append(data, trailer(data)...))
}
