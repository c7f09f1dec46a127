# Cleans up after a lab. Arguments: the lab's folder, then any others to remove.
# Reads process ids, one a line, until an empty line or until its owner dies and the pipe closes.
trap '' HUP INT TERM

# Prints when a live process started, which tells it from a later one with the same id.
birth() {
    if [ -d /proc/self ]; then
        stat=$(cat "/proc/$1/stat") || return
        set -- ${stat##*) }
        # A zombie's other threads may still be running.
        [ "$1" = Z ] && [ "${18}" -le 1 ] || echo "${20}"
    else
        ps -o state= -o lstart= -p "$1" | awk '$1 !~ /^Z/ { print $3 $4 $5 $6 }'
    fi
}

alive() {
    [ "$(birth "${1%%@*}")" = "${1#*@}" ]
}

processes=
while read -r pid && [ -n "$pid" ]; do
    born=$(birth "$pid")
    [ -z "$born" ] || processes="$pid@$born $processes"
done

for process in $processes; do
    alive "$process" && kill -KILL "${process%%@*}"
done
for process in $processes; do
    tries=600
    while alive "$process" && [ $((tries -= 1)) -gt 0 ]; do sleep 0.05; done
done

# A real node's containers and mounts die with its namespaces, but their control groups do not.
for task in "$1"/containerd/state/io.containerd.runtime.v2.task/k8s.io/*; do
    [ -d "$task" ] && rmdir /sys/fs/cgroup/k8s.io/"${task##*/}" /sys/fs/cgroup/*/k8s.io/"${task##*/}"
done
[ -d "$1/containerd" ] && rmdir /sys/fs/cgroup/k8s.io /sys/fs/cgroup/*/k8s.io

rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }
