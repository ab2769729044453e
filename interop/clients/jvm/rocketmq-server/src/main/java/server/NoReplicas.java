package server;

import org.apache.rocketmq.store.ha.DefaultHAService;

/** Keeps the replication port shut, since it is the one port that ignores bindAddress. */
public final class NoReplicas extends DefaultHAService {
    @Override
    public void start() {}
}
