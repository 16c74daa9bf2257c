// Command sample is the app that the tests run in real pods. Its first argument says what it is.
package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

const usage = `usage:
  sample serve TEXT [FILE]  answer with TEXT, or with the text that an earlier start left in FILE
  sample get URL            try URL until it answers, and print the answer
  sample expect URL TEXT    fail unless URL answers with TEXT
  sample relay              answer /?url=URL with the status of a GET of URL, or with "unreachable"
  sample inbox              keep the JSON of each POST, and answer a GET with all that its path was sent
  sample exit CODE TEXT     print TEXT, and exit with CODE
  sample count TEXT         print TEXT five times a second for an hour, with 1, 2, 3 and so on in place of each #
  sample hog                fill 256 MiB of memory
  sample webhook FOLDER     admit objects, with the tls.crt and tls.key of FOLDER
  sample registry           be an OCI registry`

// address is where every server listens.
const address = ":8080"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	is := func(command string, arguments int) bool { return len(args) == 1+arguments && args[0] == command }
	switch {
	case is("serve", 1):
		return serve(args[1])
	case is("serve", 2):
		return serveStored(args[1], args[2])
	case is("get", 1):
		return get(args[1])
	case is("expect", 2):
		return expect(args[1], args[2])
	case is("relay", 0):
		return http.ListenAndServe(address, http.HandlerFunc(relay))
	case is("inbox", 0):
		return http.ListenAndServe(address, &inbox{})
	case is("exit", 2):
		return exit(args[1], args[2])
	case is("count", 1):
		return count(args[1])
	case is("hog", 0):
		return hog()
	case is("webhook", 1):
		return http.ListenAndServeTLS(address, args[1]+"/tls.crt", args[1]+"/tls.key", http.HandlerFunc(admit))
	case is("registry", 0):
		return http.ListenAndServe(address, registry.New())
	default:
		return errors.New(usage)
	}
}

func serve(text string) error {
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Sample-Target", r.RequestURI) // What is left of it after any proxies.
		fmt.Fprint(w, text)
	}))
}

func serveStored(text, file string) error {
	stored, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		stored = []byte(text)
		err = os.WriteFile(file, stored, 0o600)
	}
	if err != nil {
		return err
	}
	return serve(string(stored))
}

func get(url string) error {
	client := http.Client{Timeout: 2 * time.Second}
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(250 * time.Millisecond) {
		response, err := client.Get(url)
		if err == nil {
			_, err := io.Copy(os.Stdout, response.Body)
			return errors.Join(err, response.Body.Close())
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// relay lets a test make a call from within a pod. Each has a connection of its own, and so meets today's policies.
func relay(w http.ResponseWriter, r *http.Request) {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(r.FormValue("url"))
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		fmt.Fprint(w, err)
		return
	} else if err != nil {
		fmt.Fprint(w, "unreachable")
		return
	}
	defer response.Body.Close()
	fmt.Fprint(w, response.Status)
}

func exit(code, text string) error {
	number, err := strconv.Atoi(code)
	if err == nil {
		fmt.Println(text)
		os.Exit(number)
	}
	return err
}

func count(text string) error {
	ticks := time.Tick(time.Second / 5)
	for n := range 5 * 60 * 60 {
		if _, err := fmt.Println(strings.ReplaceAll(text, "#", strconv.Itoa(n+1))); err != nil {
			return err
		}
		<-ticks
	}
	return nil
}

func hog() error {
	// The runtime misses a kill that comes before it has begun to watch the container.
	time.Sleep(time.Second)
	memory := make([]byte, 256<<20)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return errors.New("no limit stopped the hog")
}
