package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/sys/version"
)

// errUnwanted is a failure that no further attempt would mend.
var errUnwanted = errors.New("posts are no longer wanted")

// send posts to the webhook as it is configured now. retryAfter is the pause that the receiver asks for, if any.
func (o *Outbox) send(ctx context.Context, p post) (retryAfter time.Duration, err error) {
	file, err := o.config.Load()
	if err != nil {
		return 0, err
	} else if file.Webhook().URL == "" {
		return 0, fmt.Errorf("%w: config.json5 has no announce.webhook", errUnwanted)
	}
	key, err := readKey(o.config.Resolve(file.Webhook().SecretFile, os.Getenv("HOME")))
	if err != nil {
		return 0, fmt.Errorf("cannot read announce.webhook.secretFile: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, file.Webhook().URL, bytes.NewReader(p.body))
	if err != nil {
		return 0, withoutURL(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", p.id, timestamp, p.body)
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"User-Agent":        {"drover/" + version.String()},
		"webhook-id":        {p.id},
		"webhook-timestamp": {timestamp},
		"webhook-signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	client, err := o.newClient(file.Webhook())
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code >= http.StatusOK && code < http.StatusMultipleChoices:
		return 0, nil
	case code == http.StatusGone:
		return 0, fmt.Errorf("%w: the webhook answered %d", errUnwanted, code)
	}
	return pauseIn(response.Header.Get("Retry-After")), fmt.Errorf("the webhook answered %d", response.StatusCode)
}

// withoutURL keeps out of the log a URL, which may hold a token.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func pauseIn(retryAfter string) time.Duration {
	if date, err := http.ParseTime(retryAfter); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(retryAfter, 10, 32) // without it there is the usual pause
	return time.Duration(seconds) * time.Second
}

// readKey takes whsec_ and base64, which is how the specification writes a key, or else the text itself.
func readKey(path string) ([]byte, error) {
	secret, err := config.ReadSecret(path)
	encoded, isEncoded := bytes.CutPrefix(secret, []byte("whsec_"))
	if err != nil || !isEncoded {
		return secret, err
	}
	key, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "="))
	if err != nil || len(key) == 0 {
		return nil, fmt.Errorf("%s must have base64 after whsec_", path)
	}
	return key, nil
}
