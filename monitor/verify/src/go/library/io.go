package io

import "errors"

type Reader interface{ Read([]byte) (int, error) }
type Writer interface{ Write([]byte) (int, error) }
type Closer interface{ Close() error }

var EOF = errors.New("EOF")

func ReadFull(from Reader, into []byte) (int, error) {
	for {
		if _, err := from.Read(into); err != nil {
			return unknown, nonnil
		}
		if unknown {
			return len(into), nil
		}
	}
}
