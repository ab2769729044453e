package http_test

import "testing"

func TestDefinitions(t *testing.T) {
	o := newOperator(t)
	const file = `{"queues": [{"name": "q"}], "parameters": [{"component": "shovel", "name": "s", "value": {}}]}`
	o.run(`
		POST definitions/$V?dry_run ` + file + ` => 200 {"counts": [{"kind": "vhosts", "new": 0}, {"kind": "queues", "new": 1}], "ignored": [{"reason": "...no shovels"}]}
		POST definitions/$V?dry_run=perhaps ` + file + ` => 400
		GET queues/$V/q => 404
		POST definitions/missing ` + file + ` => 404
		POST definitions/$V ` + file + ` => 204
		POST definitions {"queues": [{"name": "r", "vhost": "$V"}, {"name": "r", "vhost": "missing"}]} => 400 {"reason": "...queues[1]"}
		GET definitions/$V => 200 {"original_vhost_name": "$V", "queues": [{"name": "q", "vhost": null, "durable": true}], "users": null}
		GET definitions => 200 {"rabbitmq_definition_format": "cluster"}
		GET definitions/missing => 404`)

	form := "--b\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\n" + `{"queues": [{"name": "r", "vhost": "$V"}]}` + "\r\n--b--\r\n"
	if status, answer, _ := o.with("Content-Type", "multipart/form-data; boundary=b").call("POST", "definitions", form); status != 204 {
		t.Errorf("a form gave %d %s", status, answer)
	}
	o.run(`GET queues/$V/r => 200`)
}
