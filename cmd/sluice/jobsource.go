package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/retry"
)

const fetchTimeout = time.Minute

// readJob takes a job from a file, an address or standard input.
func readJob(ctx context.Context, name string) (label string, text []byte, err error) {
	label, text, err = readSource(ctx, name)
	if err == nil {
		return label, text, nil
	}
	if err = fmt.Errorf("reading the job file: %w", err); !retry.IsTransient(err) {
		err = engine.Usage(err)
	}
	return "", nil, cmp.Or(context.Cause(ctx), err)
}

func readSource(ctx context.Context, name string) (label string, text []byte, err error) {
	var content io.ReadCloser
	switch {
	case name == "-":
		label, content = "stdin", os.Stdin
	case strings.HasPrefix(name, "http://"), strings.HasPrefix(name, "https://"):
		label, content, err = fetchJob(ctx, name)
	default:
		label = name
		content, err = os.Open(name)
	}
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = content.Close() }()
	text, err = io.ReadAll(io.LimitReader(content, job.MaxFileSize+1))
	return label, text, markOutage(err)
}

// fetchJob keeps the address's login and query, which may be secret, out of its label and errors.
func fetchJob(ctx context.Context, address string) (string, io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", nil, errors.New("its address is not a valid URL")
	}
	label := (&url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}).String()
	response, err := (&http.Client{Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", label, markOutage(errors.Unwrap(err)))
	}
	err = fmt.Errorf("%s: %s", label, response.Status)
	switch response.StatusCode {
	case http.StatusOK:
		return label, response.Body, nil
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		err = retry.Transient(err)
	}
	_ = response.Body.Close()
	return "", nil, err
}

// markOutage marks a connection that failed, broke off or fell silent as a fault that may pass.
func markOutage(err error) error {
	if errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || os.IsTimeout(err) {
		return retry.Transient(err)
	}
	return err
}
