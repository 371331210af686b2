#!/usr/bin/env bash
# make_timing_clips.sh FOOTAGE OUT: write the clips that encoding is timed on. Needs ffmpeg.
# Real footage, coded with x264's ordinary settings at the bit rates that people's files have.
set -euo pipefail
footage=${1:?usage: make_timing_clips.sh FOOTAGE OUT}
out=${2:?usage: make_timing_clips.sh FOOTAGE OUT}
mkdir -p "$out"

join() { # NAME WIDTH HEIGHT BITRATE CLIP...
  local name=$1 size=$2:$3 bitrate=$4 inputs=() graph="" labels="" n=0
  shift 4
  for clip in "$@"; do
    inputs+=(-i "$clip")
    graph+="[$n:v]scale=$size:force_original_aspect_ratio=increase,crop=$size,setsar=1,fps=30,format=yuv420p[v$n];"
    labels+="[v$n]"
    n=$((n + 1))
  done
  ffmpeg -nostdin -v error -y "${inputs[@]}" -filter_complex "$graph${labels}concat=n=$n" -an \
    -c:v libx264 -preset fast -b:v "$bitrate" "$out/$name.mp4"
}

join once 1920 1080 6M "$footage"/hd/*.mp4
ffmpeg -nostdin -v error -y -stream_loop 4 -i "$out/once.mp4" -c copy "$out/1080p.mp4"

recode() { # NAME OPTION...
  ffmpeg -nostdin -v error -y -i "$out/once.mp4" -t 30 "${@:2}" "$out/$1"
}

recode hevc.mp4 -c:v libx265 -preset veryfast -b:v 4M -x265-params log-level=error
recode vp9.webm -c:v libvpx-vp9 -deadline realtime -cpu-used 6 -row-mt 1 -b:v 4M
SVT_LOG=1 recode av1.mp4 -c:v libsvtav1 -preset 11 -b:v 3M
recode 4k.mp4 -vf scale=3840:2160 -c:v libx264 -preset superfast -b:v 20M
recode 60fps.mp4 -vf framerate=60 -c:v libx264 -preset veryfast -b:v 9M
recode no-b-frames.mp4 -c:v libx264 -preset veryfast -bf 0 -b:v 6M
ffmpeg -nostdin -v error -y -i "$out/once.mp4" -t 5 -c copy "$out/5-seconds.mp4"
rm "$out/once.mp4"
join 360p 640 360 800k "$footage"/test/panda70m_*.mp4
