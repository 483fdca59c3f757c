package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxResponse bounds one answer, and also a schema together with its references.
	maxResponse   = 8 << 20
	maxReferences = 256
	// codeNoSchema is the error_code for an id that is not registered.
	codeNoSchema = 40403
)

// Config says how to reach a registry. Only URL is required.
type Config struct {
	// URL is the root of the REST API, such as "https://registry.example.com:8081".
	URL string
	// Username and Password are sent as basic authentication. They may also be in URL.
	Username, Password string
	// HTTPClient makes the requests: set it for TLS settings or bearer tokens.
	HTTPClient *http.Client
	// Timeout bounds the fetching of one schema with its references. The default is 10 s.
	Timeout time.Duration
}

// Schema is a registered schema. It is shared, and must not be changed.
type Schema struct {
	// Type is "AVRO", "PROTOBUF" or "JSON".
	Type string
	Text string
	// References has the text of every schema that this one needs, each after those that it needs itself.
	References []string
}

// New returns a client. It makes no request until a schema is needed.
func New(config Config) (*Client, error) {
	// The error does not quote the URL: a mistyped one can have a password anywhere.
	root, err := url.Parse(config.URL)
	if err != nil || root.Scheme != "http" && root.Scheme != "https" || root.Host == "" ||
		strings.Contains(root.Path, "@") || root.RawQuery != "" || root.Fragment != "" {
		return nil, errors.New("schema registry: the URL must be like https://host:8081; give a password in Config.Password")
	}
	if config.Timeout < 0 {
		return nil, fmt.Errorf("schema registry: the timeout is %v; it must not be negative", config.Timeout)
	}
	password, _ := root.User.Password()
	config.Username, config.Password = cmp.Or(config.Username, root.User.Username()), cmp.Or(config.Password, password)
	root.User = nil
	config.URL = strings.TrimRight(root.String(), "/")
	config.HTTPClient, config.Timeout = cmp.Or(config.HTTPClient, http.DefaultClient), cmp.Or(config.Timeout, 10*time.Second)
	return &Client{
		config: config, pace: rate.NewLimiter(lookupsPerSecond, lookupBurst),
		known: map[int32]*Schema{}, denied: map[int32]time.Time{},
	}, nil
}

// String returns the registry's URL, without credentials.
func (c *Client) String() string { return c.config.URL }

type reference struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

type answer struct {
	Type       string      `json:"schemaType"`
	Text       string      `json:"schema"`
	References []reference `json:"references"`
	MaxID      int32       `json:"maxId"`
	Code       int         `json:"error_code"`
}

var errNoSchema = errors.New("no such schema")

// fetch returns nil for an id that the registry does not know.
func (c *Client) fetch(ctx context.Context, id int32) (*Schema, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	top, err := c.get(ctx, fmt.Sprintf("/schemas/ids/%d", id))
	if errors.Is(err, errNoSchema) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	schema := &Schema{Type: cmp.Or(top.Type, "AVRO"), Text: top.Text}
	seen, size := map[reference]bool{}, len(top.Text)
	var follow func(from answer) error
	follow = func(from answer) error {
		for _, ref := range from.References {
			if seen[ref] {
				continue
			}
			seen[ref] = true
			// Old records still need a version that has been soft-deleted.
			next, err := c.get(ctx, fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(ref.Subject), ref.Version))
			if err != nil {
				return fmt.Errorf("its reference to version %d of %.100q: %w", ref.Version, ref.Subject, err)
			}
			if size += len(next.Text); size > maxResponse || len(seen) > maxReferences {
				return fmt.Errorf("its references pass the limit of %d schemas or %d MiB", maxReferences, maxResponse>>20)
			}
			if err := follow(next); err != nil {
				return err
			}
			schema.References = append(schema.References, next.Text)
		}
		return nil
	}
	return schema, follow(top)
}

// get quotes nothing from the answer in its errors, since a proxy may echo credentials.
func (c *Client) get(ctx context.Context, path string) (a answer, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.config.URL+path, nil)
	if err != nil {
		return a, err
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if c.config.Username != "" || c.config.Password != "" {
		request.SetBasicAuth(c.config.Username, c.config.Password)
	}
	// Requests are rare, and a Client has no Close that could end an idle connection.
	request.Close = true
	response, err := c.config.HTTPClient.Do(request)
	if err != nil {
		return a, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponse+1))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return a, err
	}
	parsed := json.Unmarshal(body, &a) == nil
	switch status := response.StatusCode; {
	case len(body) > maxResponse:
		return a, fmt.Errorf("the answer passes the limit of %d MiB", maxResponse>>20)
	case status == http.StatusOK && parsed && a.Text != "":
		return a, nil
	case status == http.StatusNotFound && a.Code == codeNoSchema:
		return a, errNoSchema
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return a, fmt.Errorf("status %d; check the username, the password and their permissions", status)
	case a.Code != 0:
		return a, fmt.Errorf("status %d, error code %d", status, a.Code)
	default:
		return a, fmt.Errorf("status %d, with an answer that is not a registry's; check the URL", status)
	}
}
