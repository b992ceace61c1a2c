# The timings of gpu-check, which includes this file and has its variables.
# shellcheck shell=bash disable=SC2154

# NETWORK:BATCH:LOSS[:TARGET], the last as a ratio to eager PyTorch.
workloads=(digits-mlp:1:mse:20 mlp-tiny:16:ce:20 mlp-medium:64:ce:3 conv16:16:ce:1.5
    fashion-cnn:64:ce:1.5 tanh-cnn:64:ce:1.5 vgg3-dropout:64:ce:1.5 vgg3-bn:64:ce:1.5
    resnet18:64:ce:1.5 gpt-small:12:ce vit-small:64:ce lstm:32:ce gru:32:ce)

is_timed() {
    is_in "$1" "${nets:-$1}"
}

# The kernels of the products in the last command's profile, each with the ops that it served.
what_ran() {
    grep -o '{"layer"[^}]*' "$output" | awk -F '"' '
        !/"flops": 0(\.0)?[,}]/ {
            for (i = 1; i < NF; i++) if ($i == "kernel") name = $(i + 2)
            if (!uses[name]++) names[count++] = name
        }
        END { for (i = 0; i < count; i++) printf "%s%s x%d", i ? ", " : "", names[i], uses[names[i]] }'
}

# time_network NETWORK BATCH LOSS PRECISION: sets `speed` and `kernels`. A profile launches each op
# on its own, so it is taken in a run that is not timed.
time_network() {
    local line=("$xarxa" bench --net "$1" --batch "$2" --loss "$3" --precision "$4" --device "$device" --json)
    attempt 90 "${line[@]}" --seconds "$seconds" && speed=$(figure samples_per_second) &&
        attempt 60 "${line[@]}" --seconds 0.001 --profile && kernels=$(what_ran) && return
    give_up "speed of $1 in $4"
    return 1
}

# time_pytorch PRECISIONS WORKLOAD...: keeps the rows that it finishes.
time_pytorch() {
    local index=0 half
    [[ $device != cuda:* ]] || index=${device#cuda:}
    : >"$work/peer"
    if ! $has_pytorch; then
        verdict skipped "PyTorch's speed: it needs --device cuda, and PyTorch with CUDA in $python"
        return
    fi
    half=$(awk -v s="$seconds" 'BEGIN { print s / 2 }') # it is timed in two layouts
    deadline=$((SECONDS + (deadline - SECONDS) * 2 / 5)) attempt 150 "$python" \
        "$root/bench/gpu_pytorch.py" --device "cuda:$index" --seconds "$half" --precisions "$@" ||
        give_up "PyTorch's speed"
    cp "$output" "$work/peer"
}

# compare_speed WORKLOAD PRECISION
compare_speed() {
    local network batch loss target eager graphed ratio
    IFS=: read -r network batch loss target <<<"$1"
    time_network "$network" "$batch" "$loss" "$2" || return
    read -r _ _ eager graphed < <(grep "^$network $2 " "$work/peer" || echo "- - - -")
    ratio=$(awk -v a="$speed" -v b="$eager" -v t="$target" 'BEGIN {
        if (b + 0 <= 0) printf "-"; else if (t == "") printf "%.1fx", a / b
        else printf "%.1fx, %s %sx", a / b, (a / b >= t ? "meets" : "misses"), t }')
    say "$(printf '%-13s%6d%6s%11.0f%11s%11s  %-20s%s' "$network" "$batch" "$2" "$speed" "$eager" \
        "$graphed" "$ratio" "$kernels")"
}

measure_speed() {
    local workload precision network chosen=() compared=()
    for workload in "${workloads[@]}"; do
        ! is_timed "${workload%%:*}" || chosen+=("$workload")
    done
    for precision in fp32 bf16; do
        ! is_in $precision "$precision_list" || compared+=("$precision")
    done
    if [ ${#chosen[@]} -gt 0 ] && [ ${#compared[@]} -gt 0 ]; then
        time_pytorch "$(IFS=, && echo "${compared[*]}")" "${chosen[@]}"
        say "Training samples a second with plain SGD, beside PyTorch in FP32 without TF32, and in its autocast:"
        say "$(printf '%-13s%6s%6s%11s%11s%11s  %-20s%s' network batch type xarxa eager graphed \
            'to eager' 'products by')"
        for workload in "${chosen[@]}"; do
            for precision in "${compared[@]}"; do compare_speed "$workload" "$precision"; done
        done
    fi
    is_timed mlp-large || is_timed vgg3-bn || return 0
    say "Training samples a second at a large batch:"
    : >"$work/peer"
    for network in mlp-large vgg3-bn; do
        is_timed $network || continue
        for precision in "${precisions[@]}"; do compare_speed $network:256:ce "$precision"; done
    done
}

# 1, 2, 4 and so on, and then the number itself.
doubling_to() {
    local count
    for ((count = 1; count < $1; count *= 2)); do echo $count; done
    echo "$1"
}

# scale threads|ranks MOST DEVICE. Ranks have one thread and 64 samples each, and threads share 256.
scale() {
    local count first='' speed line network=${nets%%,*}
    network=${network:-vgg3-bn}
    say "Training samples a second of $network on $3, by $1:"
    for count in $(doubling_to "$2"); do
        line=("$xarxa" bench --net "$network" --device "$3" --seconds "$seconds" --json)
        if [ "$1" = threads ]; then
            line+=(--threads "$count" --batch 256)
        else
            line=(mpirun -n "$count" --bind-to none "${line[@]}" --threads 1 --batch $((64 * count)))
        fi
        if ! attempt 60 "${line[@]}"; then
            # A relocatable folder has no plugin, since that is built for one MPI.
            if grep -q 'MPI plugin' "$output"; then
                verdict skipped "$1 on $3: xarxa has no plugin for this MPI"
            else
                give_up "$count $1 on $3"
            fi
            return
        fi
        speed=$(figure samples_per_second)
        first=${first:-$speed}
        say "$(awk -v n="$count" -v a="$speed" -v b="$first" 'BEGIN { printf "%6d%11.0f%8.2fx", n, a, a / b }'
            grep -m 1 'through host memory' "$output" | sed 's/^/  /')"
    done
}

measure_scaling() {
    local threads cores cards
    threads=$(sed -n 's/^cpu .*, \([0-9]*\) threads\{0,1\},.*/\1/p' "$work/devices")
    scale threads "${threads:-1}" cpu
    if ! attempt 20 mpirun -n 1 true; then
        verdict skipped "ranks: mpirun does not start a job: $(grep -m 1 '[a-z]' "$output")"
        return
    fi
    cards=$(grep -c '^cuda:[0-9]* .*(sm_' "$work/devices")
    if [ "$device" = cuda ] && [ "$cards" -gt 1 ]; then scale ranks "$cards" cuda; fi
    cores=$(lscpu -p=socket,core 2>/dev/null | grep -v '^#' | sort -u | wc -l) # a launcher's slots
    scale ranks $((cores > 0 && cores < ${threads:-1} ? cores : ${threads:-1})) cpu
}
