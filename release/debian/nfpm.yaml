name: ferry
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: The Ferry project
license: Apache-2.0
description: |-
  replicated message broker
  Ferry keeps queues and streams on a majority's disks, and serves gRPC, RabbitMQ and RocketMQ clients.
depends: [passwd]
contents:
  - {src: "${BINARY}", expand: true, dst: /usr/bin/ferry, file_info: {mode: 0755}}
  - {src: deploy/systemd/ferry.service, dst: /usr/lib/systemd/system/ferry.service, file_info: {mode: 0644}}
  - {src: deploy/systemd/ferry.env, dst: /etc/ferry/ferry.env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: LICENSE, dst: /usr/share/doc/ferry/copyright, file_info: {mode: 0644}}
  - {src: CHANGELOG.md, dst: /usr/share/doc/ferry/CHANGELOG.md, file_info: {mode: 0644}}
scripts:
  postinstall: release/debian/postinst
  preremove: release/debian/prerm
  postremove: release/debian/postrm
