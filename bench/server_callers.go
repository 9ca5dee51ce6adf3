//go:build server

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/valkey-io/valkey-go"
	etcd "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/client"
)

// A connection is one way to call a server. It lasts as long as the process.
type connection struct {
	set     func(key string, value []byte) error
	get     func(key string) ([]byte, error)
	setMany func(entries []lattice.Entry) error // nil if it is not measured
}

var background = context.Background()

func (c *child) connect(r *remote) (connection, error) {
	switch {
	case c.Engine == valkeyName:
		return connectValkey(r, c.Setup)
	case c.Engine == etcdName && c.Setup == viaHTTP:
		return connectGateway(r), nil
	case c.Engine == etcdName:
		return connectEtcd(r)
	case c.Setup == viaUnary:
		return connectUnary(r)
	case c.Setup == viaHTTP:
		return connectHTTP(r), nil
	}
	tree, err := dialTree(r, "bench", nil)
	return connection{
		set:     func(key string, value []byte) error { return tree.Set(background, key, value) },
		get:     func(key string) ([]byte, error) { return tree.Get(background, key) },
		setMany: func(entries []lattice.Entry) error { return tree.SetMany(background, entries) },
	}, err
}

func dialTree(r *remote, name string, opts *client.Options) (*client.Tree, error) {
	db, err := client.Dial(background, r.GRPC, opts)
	if err != nil {
		return nil, err
	}
	return db.Tree(name)
}

func connectUnary(r *remote) (connection, error) {
	conn, err := grpc.NewClient(r.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	data := pb.NewDataClient(conn)
	return connection{
		set: func(key string, value []byte) error {
			_, err := data.Set(background, &pb.SetRequest{Tree: "bench", Key: asBytes(key), Value: value})
			return err
		},
		get: func(key string) ([]byte, error) {
			reply, err := data.Get(background, &pb.GetRequest{Tree: "bench", Key: asBytes(key)})
			return reply.GetEntry().GetValue(), err
		},
	}, err
}

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: setCallers, DisableCompression: true}}

func fetch(method, address string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(background, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return send(request)
}

func send(request *http.Request) ([]byte, error) {
	reply, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(reply.Body)
	if err = errors.Join(err, reply.Body.Close()); err == nil && reply.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return body, err
}

func connectHTTP(r *remote) connection {
	keys := "http://" + r.HTTP + "/v1/trees/bench/keys/"
	return connection{
		set: func(key string, value []byte) error {
			_, err := fetch(http.MethodPut, keys+url.PathEscape(key), value)
			return err
		},
		get: func(key string) ([]byte, error) { return fetch(http.MethodGet, keys+url.PathEscape(key), nil) },
	}
}

func connectEtcd(r *remote) (connection, error) {
	kv, err := etcd.New(etcd.Config{Endpoints: []string{r.GRPC}, DialOptions: []grpc.DialOption{grpc.WithNoProxy()}})
	return connection{
		set: func(key string, value []byte) error {
			_, err := kv.Put(background, key, asString(value))
			return err
		},
		get: func(key string) ([]byte, error) {
			reply, err := kv.Get(background, key)
			if err != nil || len(reply.Kvs) == 0 {
				return nil, err
			}
			return reply.Kvs[0].Value, nil
		},
	}, err
}

func connectGateway(r *remote) connection {
	type pair struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value,omitempty"`
	}
	post := func(verb string, p pair) ([]byte, error) {
		body, _ := json.Marshal(p) // It cannot fail.
		return fetch(http.MethodPost, "http://"+r.HTTP+"/v3/kv/"+verb, body)
	}
	return connection{
		set: func(key string, value []byte) error {
			_, err := post("put", pair{asBytes(key), value})
			return err
		},
		get: func(key string) ([]byte, error) {
			var reply struct{ Kvs [1]pair }
			body, err := post("range", pair{Key: asBytes(key)})
			if err == nil {
				err = json.Unmarshal(body, &reply)
			}
			return reply.Kvs[0].Value, err
		},
	}
}

func connectValkey(r *remote, how setup) (connection, error) {
	v, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{r.GRPC}, ForceSingleClient: true, DisableCache: true, DisableAutoPipelining: how == valkeyPool,
	})
	set := func(key string, value []byte) valkey.Completed {
		return v.B().Set().Key(key).Value(asString(value)).Build()
	}
	return connection{
		set: func(key string, value []byte) error { return v.Do(background, set(key, value)).Error() },
		get: func(key string) ([]byte, error) { return v.Do(background, v.B().Get().Key(key).Build()).AsBytes() },
		setMany: func(entries []lattice.Entry) (err error) {
			if how == valkeyMSet {
				all := v.B().Mset().KeyValue()
				for _, e := range entries {
					all = all.KeyValue(e.Key, asString(e.Value))
				}
				return v.Do(background, all.Build()).Error()
			}
			commands := make(valkey.Commands, len(entries))
			for i, e := range entries {
				commands[i] = set(e.Key, e.Value)
			}
			for _, result := range v.DoMulti(background, commands...) {
				err = errors.Join(err, result.Error())
			}
			return err
		},
	}, err
}
