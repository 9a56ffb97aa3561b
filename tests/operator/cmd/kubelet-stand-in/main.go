// Command kubelet-stand-in answers the streaming calls that kube-apiserver makes to a node: exec, attach and port-forward.
// Each reads its input to the end and only then replies with it in upper case, so a reply proves a half-close.
// It prints its loopback port.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
)

func shout(to io.Writer, from io.Reader) {
	input, err := io.ReadAll(from)
	if err == nil {
		_, err = to.Write(bytes.ToUpper(input))
	}
	if err != nil {
		log.Print(err)
	}
}

func serve(w http.ResponseWriter, r *http.Request) {
	protocol, input, output, count := "v4.channel.k8s.io", "stdin", "stdout", 4
	if strings.HasPrefix(r.URL.Path, "/portForward/") {
		protocol, input, output, count = "portforward.k8s.io", "data", "data", 2
	}
	if _, err := httpstream.Handshake(r, w, []string{protocol}); err != nil {
		return
	}
	opened := make(chan httpstream.Stream, count)
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		go func() { <-replied; opened <- s }()
		return nil
	})
	if connection == nil {
		return
	}
	defer connection.Close()
	streams := map[string]httpstream.Stream{}
	for len(streams) < count {
		select {
		case s := <-opened:
			streams[s.Headers().Get("streamType")] = s
		case <-connection.CloseChan():
			return
		}
	}
	shout(streams[output], streams[input])
	if input == "stdin" {
		fmt.Fprint(streams["error"], `{"status":"Success"}`)
	}
	for _, s := range streams {
		s.Close()
	}
	<-connection.CloseChan()
}

func main() {
	server := httptest.NewTLSServer(http.HandlerFunc(serve))
	fmt.Println(server.Listener.Addr().(*net.TCPAddr).Port)
	select {}
}
