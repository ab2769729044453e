package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// overHTTP readies a worker that makes one request of the management API again and again, on one connection.
func overHTTP(request func(worker) (method, path, body string)) map[door]func(worker) (step, error) {
	return map[door]func(worker) (step, error){amqpDoor: func(w worker) (step, error) {
		method, path, body := request(w)
		browser := &http.Client{Transport: &http.Transport{}}
		context.AfterFunc(w.ctx, browser.CloseIdleConnections)
		return func() error {
			req, err := http.NewRequestWithContext(w.ctx, method, w.pick(w.broker.httpURLs)+path, strings.NewReader(body))
			if err != nil {
				return err
			}
			req.Header.Set("Content-Type", "application/json")
			resp, err := browser.Do(req)
			if err != nil {
				return err
			}
			answer, err := io.ReadAll(resp.Body)
			if resp.StatusCode != http.StatusOK {
				err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
			}
			return errors.Join(err, resp.Body.Close())
		}, nil
	}}
}

func httpPublish(w worker) (method, path, body string) {
	return http.MethodPost, "/api/exchanges/%2F/amq.default/publish", fmt.Sprintf(
		`{"routing_key": %q, "properties": {"delivery_mode": 2}, "payload_encoding": "base64", "payload": %q}`, w.queue, base64.StdEncoding.EncodeToString(w.body))
}

func httpQueue(w worker) (method, path, body string) {
	return http.MethodGet, "/api/queues/%2F/" + w.queue, ""
}

func httpOverview(worker) (method, path, body string) { return http.MethodGet, "/api/overview", "" }
