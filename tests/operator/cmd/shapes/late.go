package main

import (
	"io"
	"net/http"
	"time"
)

// lateWatches delays what each watch shows, so that the cache lags behind the replies to writes.
type lateWatches struct{ http.RoundTripper }

func (l lateWatches) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		response.Body = delayed(response.Body, 20*time.Millisecond)
	}
	return response, err
}

func delayed(body io.ReadCloser, delay time.Duration) io.ReadCloser {
	type piece struct {
		bytes []byte
		due   time.Time
	}
	pieces := make(chan piece, 1024)
	reader, writer := io.Pipe()
	go func() {
		defer close(pieces)
		for {
			bytes := make([]byte, 32<<10)
			count, err := body.Read(bytes)
			pieces <- piece{bytes[:count], time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	go func() {
		defer writer.Close()
		defer body.Close()
		for next := range pieces {
			time.Sleep(time.Until(next.due))
			if _, err := writer.Write(next.bytes); err != nil {
				return
			}
		}
	}()
	return reader
}
