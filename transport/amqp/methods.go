package amqp

// A method is a class's id above a method's, as a frame has them.
type method uint32

const (
	connectionClass = 10
	basicClass      = 60
)

const (
	connectionStart          method = 10<<16 | 10
	connectionStartOK        method = 10<<16 | 11
	connectionTune           method = 10<<16 | 30
	connectionTuneOK         method = 10<<16 | 31
	connectionOpen           method = 10<<16 | 40
	connectionOpenOK         method = 10<<16 | 41
	connectionClose          method = 10<<16 | 50
	connectionCloseOK        method = 10<<16 | 51
	connectionBlocked        method = 10<<16 | 60
	connectionUnblocked      method = 10<<16 | 61
	connectionUpdateSecret   method = 10<<16 | 70
	connectionUpdateSecretOK method = 10<<16 | 71

	channelOpen    method = 20<<16 | 10
	channelOpenOK  method = 20<<16 | 11
	channelFlow    method = 20<<16 | 20
	channelFlowOK  method = 20<<16 | 21
	channelClose   method = 20<<16 | 40
	channelCloseOK method = 20<<16 | 41

	accessRequest   method = 30<<16 | 10
	accessRequestOK method = 30<<16 | 11

	exchangeDeclare   method = 40<<16 | 10
	exchangeDeclareOK method = 40<<16 | 11
	exchangeDelete    method = 40<<16 | 20
	exchangeDeleteOK  method = 40<<16 | 21
	exchangeBind      method = 40<<16 | 30
	exchangeBindOK    method = 40<<16 | 31
	exchangeUnbind    method = 40<<16 | 40
	exchangeUnbindOK  method = 40<<16 | 51

	queueDeclare   method = 50<<16 | 10
	queueDeclareOK method = 50<<16 | 11
	queueBind      method = 50<<16 | 20
	queueBindOK    method = 50<<16 | 21
	queuePurge     method = 50<<16 | 30
	queuePurgeOK   method = 50<<16 | 31
	queueDelete    method = 50<<16 | 40
	queueDeleteOK  method = 50<<16 | 41
	queueUnbind    method = 50<<16 | 50
	queueUnbindOK  method = 50<<16 | 51

	basicQos          method = 60<<16 | 10
	basicQosOK        method = 60<<16 | 11
	basicConsume      method = 60<<16 | 20
	basicConsumeOK    method = 60<<16 | 21
	basicCancel       method = 60<<16 | 30
	basicCancelOK     method = 60<<16 | 31
	basicPublish      method = 60<<16 | 40
	basicReturn       method = 60<<16 | 50
	basicDeliver      method = 60<<16 | 60
	basicGet          method = 60<<16 | 70
	basicGetOK        method = 60<<16 | 71
	basicGetEmpty     method = 60<<16 | 72
	basicAck          method = 60<<16 | 80
	basicReject       method = 60<<16 | 90
	basicRecoverAsync method = 60<<16 | 100
	basicRecover      method = 60<<16 | 110
	basicRecoverOK    method = 60<<16 | 111
	basicNack         method = 60<<16 | 120

	confirmSelect   method = 85<<16 | 10
	confirmSelectOK method = 85<<16 | 11

	txSelect     method = 90<<16 | 10
	txSelectOK   method = 90<<16 | 11
	txCommit     method = 90<<16 | 20
	txCommitOK   method = 90<<16 | 21
	txRollback   method = 90<<16 | 30
	txRollbackOK method = 90<<16 | 31
)

func (m method) class() uint16 { return uint16(m >> 16) }
func (m method) id() uint16    { return uint16(m) }
