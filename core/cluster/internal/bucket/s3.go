package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

type s3Store struct {
	*blob.Bucket
	client *s3.Client
	name   string
}

// openS3 takes gocloud's URLs. A prefix may be given as the path, too.
func openS3(ctx context.Context, location string) (_ store, prefix string, _ error) {
	u, err := url.Parse(location)
	if err != nil {
		return nil, "", err
	}
	query := u.Query()
	prefix = strings.Trim(path.Join(u.Path, query.Get("prefix")), "/")
	if prefix != "" {
		if !validName.MatchString(prefix) {
			return nil, "", fmt.Errorf("the prefix %q has more than letters, digits and dashes between slashes", prefix)
		}
		prefix += "/"
	}
	query.Del("prefix")
	// The SDK would end each upload with a checksum trailer, which many servers other than Amazon's refuse.
	// Gale's objects have checksums of their own.
	for _, option := range []string{"request_checksum_calculation", "response_checksum_validation"} {
		if !query.Has(option) {
			query.Set(option, "when_required")
		}
	}
	u.RawQuery = query.Encode()

	var opener s3blob.URLOpener
	plain, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, "", err
	}
	s := &s3Store{name: u.Host}
	plain.As(&s.client)
	s.client = s3.New(s.client.Options(), func(o *s3.Options) {
		o.HTTPClient = watchedClient{o.HTTPClient}
		o.Logger = logging.Nop{}
	})
	s.Bucket, err = s3blob.OpenBucket(ctx, s.client, s.name, &opener.Options)
	return s, prefix, errors.Join(err, plain.Close())
}

// A watchedClient counts bytes on their way out as progress: the uploader takes in
// many megabytes at once, and a write then waits for all of them. It counts those of
// an answer too: S3 sends spaces while it joins an upload's parts, which can take minutes.
type watchedClient struct{ s3.HTTPClient }

func (c watchedClient) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(request.Context())
		request.Body = watchedBody{request.Context(), request.Body}
	}
	response, err := c.HTTPClient.Do(request)
	if err == nil {
		response.Body = watchedBody{request.Context(), response.Body}
	}
	return response, err
}

type watchedBody struct {
	ctx context.Context
	io.ReadCloser
}

func (b watchedBody) Read(p []byte) (int, error) {
	progress(b.ctx)
	return b.ReadCloser.Read(p)
}

func (s *s3Store) create(ctx context.Context, key string) (io.WriteCloser, error) {
	return s.NewWriter(ctx, key, &blob.WriterOptions{
		ContentType: "application/octet-stream",
		BeforeWrite: func(as func(any) bool) error {
			// Without a FailTimeout, the parts of a cancelled upload stay in the bucket, unseen and paid for.
			if uploader := (*transfermanager.Client)(nil); as(&uploader) {
				*uploader = *transfermanager.New(s.client, func(o *transfermanager.Options) {
					o.FailTimeout = 10 * time.Second
					o.RequestChecksumCalculation = s.client.Options().RequestChecksumCalculation
				})
			}
			return nil
		},
	})
}

func (s *s3Store) open(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := s.NewReader(ctx, key, nil)
	if isMissing(err) {
		return nil, fs.ErrNotExist
	}
	return object, err
}

// isMissing is narrower than gocloud's NotFound, which a missing bucket or a redirect gives too.
func isMissing(err error) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && answer.ErrorCode() == "NoSuchKey"
}

func (s *s3Store) list(ctx context.Context, prefix string, limit int) (keys []string, err error) {
	for token := blob.FirstPageToken; len(token) > 0 && len(keys) < limit; {
		var page []*blob.ListObject
		if page, token, err = s.ListPage(ctx, token, 1000, &blob.ListOptions{Prefix: prefix}); err != nil {
			return nil, err
		}
		progress(ctx)
		for _, object := range page {
			// Some servers list the folders that objects were once in.
			if !strings.HasSuffix(object.Key, "/") {
				keys = append(keys, object.Key)
			}
		}
	}
	return keys, nil
}

// remove takes one request, where gocloud's Delete first asks whether the object exists.
func (s *s3Store) remove(ctx context.Context, key string) error {
	if _, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.name, Key: &key}); !isMissing(err) {
		return err
	}
	return nil
}
