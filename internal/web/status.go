package web

import (
	"fmt"
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/api"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

type stateJSON struct {
	State        string       `json:"state"`
	Cause        string       `json:"cause"`
	Age          float64      `json:"age_seconds"`
	QueuedWrites int64        `json:"queued_writes"`
	QueuedBytes  int64        `json:"queued_bytes"`
	Accepted     int64        `json:"accepted"`
	Refused      int64        `json:"refused"`
	Paced        int64        `json:"paced"`
	Cursors      []cursorJSON `json:"cursors,omitempty"`
}

type cursorJSON struct {
	Name     string  `json:"name"`
	Lag      float64 `json:"lag_seconds"`
	HoldsLog bool    `json:"holds_log"`
	Gap      bool    `json:"gap"`
	Fresh    bool    `json:"fresh"`
}

func getState(c *call) error {
	return c.answer("GetState", &pb.TreeRequest{Tree: c.tree}, func(reply proto.Message) ([]byte, error) {
		s := reply.(*pb.TreeStatus)
		return encodeJSON(stateJSON{
			State: lattice.State(s.State).String(), Cause: lattice.Cause(s.Cause).String(), Age: seconds(s.Age),
			QueuedWrites: s.QueuedWrites, QueuedBytes: s.QueuedBytes, Accepted: s.Accepted, Refused: s.Refused, Paced: s.Paced,
			Cursors: wire.Each(s.Cursors, func(c *pb.CursorStatus) cursorJSON {
				return cursorJSON{c.Name, seconds(c.Lag), c.HoldsLog, c.Gap, c.Fresh}
			}),
		})
	})
}

func listTrees(c *call) error {
	return c.answer("ListTrees", &pb.TenantRequest{Tenant: c.query.text("tenant")}, encodeProto)
}

func getStatus(c *call) error { return c.answer("GetStatus", &pb.Done{}, encodeProto) }

func metrics(c *call) error {
	if err := c.understood(); err != nil {
		return err
	}
	protect(c.w.Header())
	c.allowWrite()
	c.cfg.Metrics.ServeHTTP(c.w, c.r)
	return nil
}

// Neither probe looks at pressure: to restart a saturated server, or to move its load, makes that worse.
func healthz(c *call) error { return c.sendFixed(typeText, "ok\n") }

func readyz(c *call) error {
	select {
	case <-c.cfg.Service.Draining():
		return fmt.Errorf("%w: the server is shutting down", lattice.ErrClosed)
	default:
		return healthz(c)
	}
}

func openAPI(c *call) error { return c.sendFixed(typeYAML, api.OpenAPI) }

func (c *call) sendFixed(contentType []string, text string) error {
	err := c.understood()
	if err == nil {
		c.send(http.StatusOK, contentType, []byte(text))
	}
	return err
}
