package bucket

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// scriptedS3 returns a bucket whose requests go to serve.
func scriptedS3(t *testing.T, timeout time.Duration, serve http.HandlerFunc) Bucket {
	return bucketOn(t, httptest.NewServer(serve), timeout)
}

func bucketOn(t *testing.T, server *httptest.Server, timeout time.Duration) Bucket {
	t.Cleanup(server.Close)
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_REQUEST_CHECKSUM_CALCULATION": "",
	} {
		t.Setenv(name, value)
	}
	return open(t, "s3://bucket/inner?region=test&use_path_style=true&endpoint="+server.URL, timeout)
}

func TestASmallObjectCostsOneRequest(t *testing.T) {
	var mu sync.Mutex
	var requests []string
	b := scriptedS3(t, time.Minute, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r.Method+" "+r.URL.Path)
	})
	must(t, b.Put(t.Context(), "a", content(make([]byte, 5<<20))))
	_, err := read(t.Context(), b, "a")
	must(t, errors.Join(err, b.Delete(t.Context(), "a")))
	mu.Lock()
	defer mu.Unlock()
	if got := strings.Join(requests, ", "); got != "PUT /bucket/inner/a, GET /bucket/inner/a, DELETE /bucket/inner/a" {
		t.Error(got)
	}
}

// The SDK sends trailers only over HTTPS.
func TestAServerThatRefusesChecksumTrailersTakesUploads(t *testing.T) {
	var received atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		for name := range r.Header {
			if name == "X-Amz-Trailer" || strings.Contains(name, "Checksum") || strings.Contains(r.Header.Get(name), "aws-chunked") {
				http.Error(w, "<Error><Code>InvalidArgument</Code><Message>"+name+"</Message></Error>", http.StatusBadRequest)
				return
			}
		}
		if r.Method == http.MethodPut {
			received.Add(size)
		} else {
			_, _ = io.WriteString(w, "<Result><UploadId>1</UploadId></Result>")
		}
	}))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", authority)
	b := bucketOn(t, server, time.Minute)
	for _, size := range []int64{100, 17 << 20} {
		must(t, b.Put(t.Context(), "a", content(make([]byte, size))))
		if got := received.Swap(0); got != size {
			t.Errorf("the server got %d bytes of %d", got, size)
		}
	}
}

func TestAMissingBucketIsNotAMissingObject(t *testing.T) {
	b := scriptedS3(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>NoSuchBucket</Code></Error>", http.StatusNotFound)
	})
	_, openErr := b.Open(t.Context(), "a")
	_, listErr := b.List(t.Context(), "")
	for _, err := range []error{openErr, listErr, b.Delete(t.Context(), "a")} {
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Error(err)
		}
	}
}

func TestAFailedUploadLeavesNoParts(t *testing.T) {
	begun, aborted := make(chan struct{}, 10), make(chan struct{}, 1)
	b := scriptedS3(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.Method {
		case http.MethodPost:
			_, _ = io.WriteString(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case http.MethodPut:
			begun <- struct{}{}
		case http.MethodDelete:
			aborted <- struct{}{}
		}
	})
	err := b.Put(t.Context(), "a", func(w io.Writer) error {
		must(t, content(make([]byte, 20<<20))(w))
		<-begun
		return errors.New("the writer's own")
	})
	if err == nil || len(aborted) == 0 {
		t.Error("the upload was not aborted:", err)
	}
}

func TestAHungServerTimesOut(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	b := scriptedS3(t, 200*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "half") {
			w.Header().Set("Content-Length", "2")
			_, _ = io.WriteString(w, "1")
			w.(http.Flusher).Flush()
		}
		<-release
	})
	ctx := t.Context()
	_, openErr := read(ctx, b, "a")
	_, readErr := read(ctx, b, "half")
	_, listErr := b.List(ctx, "")
	for i, err := range []error{openErr, readErr, listErr, b.Delete(ctx, "a"), b.Put(ctx, "a", content(nil)), b.Put(ctx, "a", content(make([]byte, 40<<20)))} {
		if err == nil || !strings.Contains(err.Error(), "no progress") {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

// dawdler answers with a space each second, as S3 does while it completes an upload.
type dawdler struct{ spaces int }

func (d *dawdler) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(d)}, nil
}

func (d *dawdler) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	if d.spaces > 0 {
		d.spaces--
		return copy(p, " "), nil
	}
	return copy(p, "<CompleteMultipartUploadResult/>"), io.EOF
}

func TestASlowCompletionIsNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := s3.New(s3.Options{Region: "test", BaseEndpoint: new("http://127.0.0.1"), HTTPClient: watchedClient{&dawdler{spaces: 100}}})
		dog := watch(t.Context(), 2*time.Second)
		defer dog.stop()
		must(t, dog.step(func() error {
			_, err := client.CompleteMultipartUpload(dog.ctx, &s3.CompleteMultipartUploadInput{Bucket: new("bucket"), Key: new("a"), UploadId: new("1")})
			return err
		}))
	})
}

// slowStore takes a second for each byte that it sends, all of them in Close.
type slowStore struct{ store }

type slowUpload struct {
	ctx context.Context
	strings.Builder
}

func (slowStore) create(ctx context.Context, _ string) (io.WriteCloser, error) {
	return &slowUpload{ctx: ctx}, nil
}

func (u *slowUpload) Close() error {
	body := watchedBody{u.ctx, io.NopCloser(strings.NewReader(u.String()))}
	for n := 1; n > 0; n, _ = body.Read(make([]byte, 1)) {
		time.Sleep(time.Second)
	}
	return nil
}

func TestSlowProgressIsNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Bucket{store: slowStore{}, timeout: 2 * time.Second}
		must(t, b.Put(t.Context(), "a", func(w io.Writer) error {
			time.Sleep(time.Hour)
			return content(make([]byte, 100))(w)
		}))
	})
}
