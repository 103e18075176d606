#!/bin/bash
# Starts a cluster's processes with no supervisor and no checks, for BenchmarkUp to compare with.
# It runs in new network and mount namespaces, and prints "ready" when "slipway up" would return.
#
# $1 is the data folder, with its keys made beforehand. $2 holds NAME.sh, each program's command line.
set -eu
data=$1 commands=$2 keys=$1/run/keys

start() { sh "$commands/$1.sh" >"$data/logs/$1.log" 2>&1 & }
await() {
	local deadline=$((SECONDS + 180))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { echo "gave up on: $*" >&2; exit 1; }
		sleep 0.05
	done
}
api() { curl -fsk --cert "$commands/admin.pem" "https://127.0.0.1:6443$1"; }
node_ready() { api /api/v1/nodes | grep -q KubeletReady; }

ip link set lo up
ip link add slipway0 type bridge
ip address add 10.212.0.1/24 dev slipway0
ip link set slipway0 up
ip route add 10.213.0.0/16 dev slipway0
mount --make-rshared /
mkdir -p "$data/kubelet" "$data/logs/pods" "$data/logs/containers"
mount -t tmpfs none /run/containerd
mount -t tmpfs none /var/lib/cni
mount --bind "$data/kubelet" /var/lib/kubelet
mount --bind "$data/logs/pods" /var/log/pods
mount --bind "$data/logs/containers" /var/log/containers
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	if [ -e "/proc/sys/$setting" ]; then
		echo 0 >"/run/containerd/${setting##*/}"
		mount --bind "/run/containerd/${setting##*/}" "/proc/sys/$setting"
	fi
done

start etcd
start containerd
await curl -fsk --cert "$keys/etcd/member.pem" --key "$keys/etcd/member.pem" https://127.0.0.1:2379/health
start kube-apiserver
await sh "$commands/import.sh"
await api /readyz
for name in kube-controller-manager kube-scheduler kubelet coredns server; do start $name; done
await node_ready
start kube-proxy
await api /api/v1/namespaces/default/serviceaccounts/default
await curl -fsk https://127.0.0.1:10259/healthz
await curl -fsk https://127.0.0.1:8443/readyz
await curl -sk --connect-timeout 0.2 https://10.213.0.1
echo ready
