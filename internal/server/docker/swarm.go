package docker

import (
	"errors"
	"math"
	"strconv"

	"github.com/moby/moby/api/types/swarm"

	"slipway.dev/slipway/internal/api/clusterapi"
	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/cluster/roster"
	"slipway.dev/slipway/internal/service/manage"
)

// showSwarm leaves out the settings and the tokens that the caller may not read.
func showSwarm(c *call) error {
	out := swarm.Swarm{ClusterInfo: c.cluster()}
	settings, err := c.session.Roster.Settings(c)
	if fault.KindOf(err) == fault.Denied {
		return c.reply(out)
	} else if err != nil {
		return err
	}
	out.Meta, out.Spec = metaOf(settings, settingsVersion(settings)), settingsOut(out.Spec, settings.Spec)
	out.TLSInfo, out.RootRotationInProgress = tlsInfo(settings.Status.Keys), roster.CAPending(settings)
	for role, token := range map[clusterapi.Role]*string{clusterapi.Worker: &out.JoinTokens.Worker, clusterapi.Manager: &out.JoinTokens.Manager} {
		invitation, err := c.session.Roster.Invite(c, role, false)
		if err != nil && !errors.Is(err, roster.ErrAlone) && fault.KindOf(err) != fault.Denied {
			return err
		}
		*token = invitation.Token
	}
	return c.reply(out)
}

func settingsVersion(settings *clusterapi.ClusterSettings) uint64 {
	version, _ := strconv.ParseUint(settings.ResourceVersion, 10, 64)
	return version
}

// settingsOut gives 0 for what is not set, so that a client which sends it all back changes only what it was told to.
func settingsOut(out swarm.Spec, s clusterapi.SettingsSpec) swarm.Spec {
	if s.TaskHistoryLimit != nil {
		out.Orchestration.TaskHistoryRetentionLimit = new(int64(*s.TaskHistoryLimit))
	}
	out.Raft = swarm.RaftConfig{
		SnapshotInterval: uint64(s.Raft.SnapshotInterval), LogEntriesForSlowFollowers: uint64(s.Raft.LogEntriesForSlowFollowers),
		HeartbeatTick: int(s.Raft.HeartbeatTick), ElectionTick: int(s.Raft.ElectionTick),
	}
	if s.Raft.KeepOldSnapshots != nil {
		out.Raft.KeepOldSnapshots = new(uint64(*s.Raft.KeepOldSnapshots))
	}
	out.Dispatcher.HeartbeatPeriod, out.CAConfig.NodeCertExpiry = s.HeartbeatPeriod.Duration, s.CA.NodeCertExpiry.Duration
	keysOut(&out, s)
	return out
}

func settingsIn(s *clusterapi.SettingsSpec, in swarm.Spec) error {
	for field, set := range map[string]bool{
		"a default log driver": in.TaskDefaults.LogDriver != nil, "a label on the swarm": len(in.Labels) > 0,
	} {
		if set {
			return fault.Unimplemented.Errorf("%s is not supported", field)
		}
	}
	small := func(n int64) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }
	large := func(n uint64) int64 { return int64(min(n, math.MaxInt64)) }
	if s.TaskHistoryLimit = nil; in.Orchestration.TaskHistoryRetentionLimit != nil {
		s.TaskHistoryLimit = new(small(*in.Orchestration.TaskHistoryRetentionLimit))
	}
	s.Raft = clusterapi.RaftSettings{
		SnapshotInterval: large(in.Raft.SnapshotInterval), LogEntriesForSlowFollowers: large(in.Raft.LogEntriesForSlowFollowers),
		HeartbeatTick: small(int64(in.Raft.HeartbeatTick)), ElectionTick: small(int64(in.Raft.ElectionTick)),
	}
	if in.Raft.KeepOldSnapshots != nil {
		s.Raft.KeepOldSnapshots = new(small(large(*in.Raft.KeepOldSnapshots)))
	}
	s.HeartbeatPeriod.Duration, s.CA.NodeCertExpiry.Duration = in.Dispatcher.HeartbeatPeriod, in.CAConfig.NodeCertExpiry
	return nil
}

func updateSwarm(c *call) error {
	version, err := c.version()
	if err != nil {
		return err
	}
	var spec swarm.Spec
	if err := c.decode(&spec); err != nil {
		return err
	}
	c.Notef("updated the cluster's settings")
	if _, err := c.session.Roster.ChangeSettings(c, func(settings *clusterapi.ClusterSettings) error {
		if settingsVersion(settings) != version {
			return manage.ErrStale
		}
		if err := settingsIn(&settings.Spec, spec); err != nil {
			return err
		}
		return c.keysIn(settings, spec)
	}); err != nil {
		return err
	}
	for flag, role := range map[string]clusterapi.Role{"rotateWorkerToken": clusterapi.Worker, "rotateManagerToken": clusterapi.Manager} {
		if !c.flag(flag) {
			continue
		}
		c.Notef("rotated the join token of %ss", role)
		if _, err := c.session.Roster.Invite(c, role, true); err != nil {
			return err
		}
	}
	return nil
}
