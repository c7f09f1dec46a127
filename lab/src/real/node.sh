# The first process of the real node's PID and mount namespaces.
# Arguments: the lab's folder, then the kubelet's command line.
set -eu
dir=$1
shift

# /proc is still the machine's, so this is the id by which the watchdog knows this process.
read -r pid _ </proc/self/stat
echo "$pid" >"$dir/node.pid"
mount -n -t proc proc /proc

# containerd, CNI and the kubelet write to fixed paths under these.
for fixed in /run /var/lib /var/log; do
    mount -n -t tmpfs tmpfs "$fixed"
done

# The kubelet sets these for the whole machine. Give it copies.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    [ -e "/proc/sys/$setting" ] || continue
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount -n --bind "/run/${setting##*/}" "/proc/sys/$setting"
done

containerd --config "$dir/containerd/config.toml" >"$dir/containerd.log" 2>&1 &
containerd=$!
socket=$dir/containerd/containerd.sock
until [ -S "$socket" ]; do
    kill -0 "$containerd" || { cat "$dir/containerd.log"; exit 1; }
    sleep 0.05
done
for image in "$dir"/containerd/*.tar; do
    ctr --address "$socket" --namespace k8s.io images import "$image"
done

# Not exec: the shell stays to reap the namespace's orphans.
"$@" &
kubelet=$!
# It stands in for an init system too. systemd reboots on this signal, which ends a `wait`.
trap 'echo reboot >>"$dir/reboots"' 39
until wait "$kubelet"; do
    kill -0 "$kubelet" 2>/dev/null || exit 1
done
