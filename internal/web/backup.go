package web

import (
	"net/http"

	"google.golang.org/protobuf/proto"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// getBackup sends the file itself. Its length is not known, so only the last chunk says that it is whole.
func getBackup(c *call) error {
	if !c.r.ProtoAtLeast(1, 1) {
		return statusError{http.StatusHTTPVersionNotSupported, invalid("a backup needs HTTP/1.1, or one that is cut short would look whole")}
	}
	return stream{
		call: c, method: "Backup", contentType: typeBytes,
		receive: only(&pb.TenantRequest{Tenant: c.query.text("tenant")}),
		encode:  func(reply proto.Message) ([]byte, error) { return reply.(*pb.Piece).Data, nil },
	}.serve()
}
