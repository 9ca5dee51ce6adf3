package rpc

import (
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/wire"
)

// These keep trailers within the 8 KiB that many clients take.
const maxMessage, maxKeys = 512, 2 << 10

// shorten drops a failure's keys if they are too long, and returns the name of their field.
func shorten(f *pb.Failure) (omitted string) {
	if len(f.GetMismatch().GetKey()) > maxKeys/2 {
		f.Mismatch.Key, omitted = nil, "mismatch.key"
	}
	if proto.Size(f.GetPartial().GetRest()) > maxKeys {
		// An unset range would be every key, which nobody must go on to delete.
		f.Partial.Rest, omitted = &pb.Range{From: []byte{0}, To: []byte{0}}, "partial.rest"
	}
	return omitted
}

// report sets a failure's trailers, and returns its status.
func report(stream grpc.ServerStream, f *pb.Failure) error {
	message := f.Message
	if f.Message = ""; len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	info := &errdetails.ErrorInfo{Reason: f.Reason, Domain: "lattice"}
	if omitted := shorten(f); omitted != "" {
		info.Metadata = map[string]string{"omitted": omitted}
		message += " (" + omitted + " is too long to report)"
	}
	code := codes.Code(fault.KindNamed(f.Reason).GRPC)
	// grpc-go obeys only the pushback, and other clients only RetryInfo.
	trailers := metadata.Pairs("grpc-retry-pushback-ms", "-1")
	details := []protoadapt.MessageV1{info, f}
	if f.RetryAfter != nil {
		pause := (f.RetryAfter.AsDuration() + time.Millisecond - 1).Milliseconds()
		trailers.Set("grpc-retry-pushback-ms", strconv.FormatInt(pause, 10))
		details = append(details, &errdetails.RetryInfo{RetryDelay: f.RetryAfter})
	} else if code == codes.Unavailable && f.Partial == nil {
		clear(trailers) // Another server may take it.
	}
	if e := f.Excess; e != nil {
		dimension, subject := wire.FromDimension(e.Dimension).String(), "tree"
		if e.OfTenant {
			subject = "tenant"
		}
		trailers.Set("lattice-quota-dimension", dimension)
		trailers.Set("lattice-quota-current", strconv.FormatInt(e.Current, 10))
		trailers.Set("lattice-quota-limit", strconv.FormatInt(e.Limit, 10))
		details = append(details, &errdetails.QuotaFailure{Violations: []*errdetails.QuotaFailure_Violation{
			{Subject: subject, QuotaMetric: dimension, QuotaValue: e.Limit},
		}})
	}
	stream.SetTrailer(trailers)
	s := status.New(code, message)
	if detailed, err := s.WithDetails(details...); err == nil {
		s = detailed
	}
	return s.Err()
}
