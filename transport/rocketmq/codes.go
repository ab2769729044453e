package rocketmq

// A requestCode says what a request asks for.
type requestCode int32

const (
	sendMessage        requestCode = 10
	pullMessage        requestCode = 11
	queryMessage       requestCode = 12
	queryOffset        requestCode = 14
	updateOffset       requestCode = 15
	createTopic        requestCode = 17
	updateBrokerConfig requestCode = 25
	searchOffset       requestCode = 29
	getMaxOffset       requestCode = 30
	getMinOffset       requestCode = 31
	getEarliestTime    requestCode = 32
	viewMessage        requestCode = 33
	heartbeat          requestCode = 34
	unregisterClient   requestCode = 35
	sendBack           requestCode = 36
	endTransaction     requestCode = 37
	listConsumers      requestCode = 38
	lockQueues         requestCode = 41
	unlockQueues       requestCode = 42
	checkClientConfig  requestCode = 46
	getRoute           requestCode = 105
	getCluster         requestCode = 106
	listTopics         requestCode = 206
	deleteTopic        requestCode = 215
	deleteRoute        requestCode = 216
	sendMessageV2      requestCode = 310
	sendBatch          requestCode = 320
	sendReply          requestCode = 324
	sendReplyV2        requestCode = 325
	litePullMessage    requestCode = 361

	// The server sends these.
	checkTransaction requestCode = 39
	groupChanged     requestCode = 40
	pushReply        requestCode = 326
)

// A status is a response's code.
type status int32

const (
	success             status = 0
	systemError         status = 1
	busy                status = 2
	unsupported         status = 3
	illegalMessage      status = 13
	unavailable         status = 14
	noPermission        status = 16
	noTopic             status = 17
	nothingNew          status = 19
	nothingMatched      status = 20
	offsetMoved         status = 21
	notFound            status = 22
	badSubscription     status = 23
	unknownSubscription status = 24
	staleSubscription   status = 25
)

// The bits of a message's sysFlag.
const (
	compressedFlag  = 0x1
	preparedFlag    = 0x4
	committedFlag   = 0x8
	rolledBackFlag  = 0xC
	bornHostV6Flag  = 0x10
	storeHostV6Flag = 0x20
	codecMask       = 0x700
	lz4Codec        = 0x100
	zstdCodec       = 0x200
	zlibCodec       = 0x300
)

// What routes and responses say of the cluster.
const (
	clusterName = "DefaultCluster"
	brokerName  = "ferry"
	// serverVersion stands for 4.9.8. Java needs to have seen one above 231 before it pulls with an SQL filter.
	serverVersion = 409
)
