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
	"google.golang.org/protobuf/protoadapt"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/wire"
)

// maxMessage keeps trailers within the 8 KiB that many clients take.
const maxMessage = 512

// report sets a failure's trailers, and returns its status.
func report(stream grpc.ServerStream, f *pb.Failure) error {
	message := f.Message
	if f.Message = ""; len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	// grpc-go obeys only the pushback, and other clients only RetryInfo.
	trailers := metadata.Pairs("grpc-retry-pushback-ms", "-1")
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Reason: f.Reason, Domain: "lattice"}, f}
	if f.RetryAfter != nil {
		pause := (f.RetryAfter.AsDuration() + time.Millisecond - 1).Milliseconds()
		trailers.Set("grpc-retry-pushback-ms", strconv.FormatInt(pause, 10))
		details = append(details, &errdetails.RetryInfo{RetryDelay: f.RetryAfter})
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
	s := status.New(codes.Code(fault.KindNamed(f.Reason).GRPC), message)
	if detailed, err := s.WithDetails(details...); err == nil {
		s = detailed
	}
	return s.Err()
}
