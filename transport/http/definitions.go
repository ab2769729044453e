package http

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// importTimeout leaves time to send the largest file, and to hash any passwords in it.
const importTimeout = 5 * time.Minute

func (c *call) exportDefinitions() error {
	if _, err := c.survey(); err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	return rabbitmq.Export(c.ctx, c.node, c.session, c.caller.User, c.caller.VHost, c)
}

// importDefinitions answers 204, as RabbitMQ does and its tools expect, unless ?report or ?dry_run asks for the report.
// Otherwise the log names what was ignored.
func (c *call) importDefinitions() error {
	var dryRun, reported bool
	if err := cmp.Or(c.readFlag("dry_run", &dryRun), c.readFlag("report", &reported), c.checkVHost()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(c.r.Context(), importTimeout, errTimeout)
	defer cancel()
	c.allow(importTimeout)
	file, err := c.uploadedFile()
	if err != nil {
		return err
	}
	definitions, err := rabbitmq.ReadDefinitions(file, rabbitmq.DefinitionsLimit(c.node.Memory()))
	if err != nil && fsm.CodeOf(err) == 0 {
		return errBodyCutShort
	} else if err != nil {
		return err
	}
	report, err := definitions.Import(ctx, c.node, c.session, c.caller, rabbitmq.ImportOptions{VHost: c.caller.VHost, DryRun: dryRun})
	switch {
	case fsm.CodeOf(err) == fsm.NotFound: // It is the file that is wrong, not the path.
		return fsm.Refuse(fsm.Invalid, "%v", err)
	case err != nil:
		return err
	case dryRun || reported:
		return c.respond(http.StatusOK, report)
	}
	report.LogIgnored(c.Logger)
	return c.answer(http.StatusNoContent)
}

// uploadedFile is the body or, in a form, its field "file".
func (c *call) uploadedFile() (io.Reader, error) {
	if kind, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); kind != "multipart/form-data" {
		return c.r.Body, nil
	}
	form, err := c.r.MultipartReader()
	for err == nil {
		if part, next := form.NextPart(); next != nil {
			err = next
		} else if part.FormName() == "file" {
			return part, nil
		}
	}
	return nil, fsm.Refuse(fsm.Invalid, "the form has no field called file; send the definitions in one, as with curl -F file=@definitions.json")
}
