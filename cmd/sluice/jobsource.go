package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/job"
)

const fetchTimeout = time.Minute

func readJob(ctx context.Context, name string) (label string, text []byte, err error) {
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
	return label, text, err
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
		return "", nil, fmt.Errorf("%s: %w", label, errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return "", nil, fmt.Errorf("%s: %s", label, response.Status)
	}
	return label, response.Body, nil
}
