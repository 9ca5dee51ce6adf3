package client

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A subscription is a call that has a stream of replies.
type subscription struct {
	method  string
	request proto.Message
	// resumes says that it may be made again after a reply, and that its reader skips what it has had.
	resumes bool
}

// receive passes each reply to take, until that returns false or there are no more.
func receive[T any, Reply message[T]](ctx context.Context, s scope, sub subscription, take func(Reply) bool) error {
	if err := s.db.usable(ctx); err != nil {
		return err
	}
	for r := s.db.retries(ctx, time.Now()); ; {
		began, replied := time.Now(), false
		err := receiveOnce(ctx, s, sub, func(reply Reply) bool { replied = true; return take(reply) })
		if err == nil || replied && !sub.resumes {
			return err
		}
		if sub.resumes && (replied || time.Since(began) > 2*connectTimeout) {
			r = s.db.retries(ctx, time.Now()) // It was working, so this is a new outage.
		}
		if err := r.await(ctx, s.db, err); err != nil {
			return err
		}
	}
}

func receiveOnce[T any, Reply message[T]](ctx context.Context, s scope, sub subscription, take func(Reply) bool) error {
	streaming, stop := context.WithCancel(ctx)
	defer stop()
	stream, err := s.db.conn.NewStream(streaming, &grpc.StreamDesc{ServerStreams: true}, sub.method)
	if err != nil {
		return s.db.lost(ctx, err)
	}
	_ = stream.SendMsg(sub.request) // RecvMsg says why it failed.
	for {
		reply := Reply(new(T))
		if err := stream.RecvMsg(reply); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.ended(ctx, err, reads)
		}
		if !take(reply) {
			return nil
		}
		if err := s.db.usable(ctx); err != nil {
			return err
		}
	}
}
