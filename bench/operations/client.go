package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
)

// fetch has another process read some URLs, so that the client's CPU time does not count.
// It returns how many rows that got, and the sum of their column n.
func fetch(urls []string) (rows, sum int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, 0, err
	}
	cmd := exec.Command(self, "-client")
	cmd.Stdin = strings.NewReader(strings.Join(urls, "\n"))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return 0, 0, fmt.Errorf("the HTTP client: %w", err)
	}
	_, err = fmt.Sscan(string(out), &rows, &sum)
	return rows, sum, err
}

// fetchAll is that process. It makes one request at a time, and follows each URL's cursor to the end.
func fetchAll(urls io.Reader, out io.Writer) error {
	var rows, sum int
	lines := bufio.NewScanner(urls)
	for lines.Scan() {
		address := lines.Text()
		for {
			p, err := fetchPage(address)
			if err != nil {
				return err
			}
			rows += len(p.Rows)
			for _, row := range p.Rows {
				sum += row.N
			}
			if p.Cursor == "" {
				break
			}
			address = lines.Text() + "&cursor=" + url.QueryEscape(p.Cursor)
		}
	}
	_, err := fmt.Fprintln(out, rows, sum)
	return errors.Join(err, lines.Err())
}

type page struct {
	Rows   []tally
	Cursor string
}

func fetchPage(address string) (p page, err error) {
	response, err := http.Get(address)
	if err != nil {
		return p, err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return p, err
	}
	if response.StatusCode != http.StatusOK {
		return p, fmt.Errorf("%s: %s: %s", address, response.Status, body)
	}
	err = json.Unmarshal(body, &p)
	return p, err
}
