#!/bin/bash
# Starts a cluster and deploys examples/hello from a local Git repository.
set -euo pipefail
cd "$(dirname "$0")/.."
slipway=$PWD/bin/slipway

as_root=()
if ((EUID != 0)); then
	as_root=(sudo)
	[[ -z ${SLIPWAY_DATA_DIR:-} ]] || as_root+=("SLIPWAY_DATA_DIR=$SLIPWAY_DATA_DIR")
	echo "Running pods needs root, so the cluster is started with sudo."
fi

# The server runs as a user of its own, which cannot look into a home folder.
repo=${SLIPWAY_DEMO_REPO:-/var/tmp/slipway-demo-$EUID}
umask 022
mkdir -p "$repo"
if [[ ! -O $repo || -L $repo ]]; then
	echo "$repo is not yours: name another folder in SLIPWAY_DEMO_REPO." >&2
	exit 1
fi
git=(git -C "$repo")
if [[ ! -d $repo/.git ]]; then
	cp -R examples/hello "$repo/"
	"${git[@]}" init --quiet --initial-branch main --shared=0644
	"${git[@]}" config user.name >/dev/null || "${git[@]}" config user.name "Slipway demo"
	"${git[@]}" config user.email >/dev/null || "${git[@]}" config user.email demo@example.invalid
	"${git[@]}" add .
	"${git[@]}" -c commit.gpgsign=false commit --quiet --message "Add the example"
fi

"${as_root[@]}" "$slipway" up --detach --allow-file-root "$repo"
"$slipway" deploy "file://$repo" --path hello --name hello --namespace hello

address=$("$slipway" kubectl get service hello --namespace hello \
	--output 'jsonpath={.status.loadBalancer.ingress[0].ip}:{.spec.ports[0].port}')
echo
echo "\$ curl http://$address"
curl --silent --fail --noproxy '*' --max-time 2 --retry 20 --retry-delay 1 --retry-all-errors "http://$address"

cat <<TEXT

The application follows the repository $repo. Commit a change and watch it roll:

  sed -i "s/value: .*/value: Hello at \$(date +%T)/" $repo/hello/deployment.yaml
  git -C $repo commit -am 'Change the greeting'
  for i in \$(seq 10); do curl -sS http://$address; sleep 1; done
  bin/slipway app get hello

To stop, keeping the data (add --purge to delete it):

  ${as_root[*]:+${as_root[*]} }bin/slipway down
TEXT
