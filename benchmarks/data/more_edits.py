"""Build a benchmark like make_copies.py's, from edits that it does not have. Needs ffmpeg on PATH.

more_edits.py FOOTAGE OUT [--distractors FOOTAGE ...] [--seed N] [--per-edit N]
"""

import random

from benchmarks.data.make_copies import Edit, boxed, crop, fill, fit, grade, main

TICKER = (
    "drawbox=y=ih*0.84:h=ih*0.13:c=white:t=fill,drawtext=fontsize=h/10:fontcolor=black:y=h*0.86:x=w/4-90*t"
    ":text='Markets rally as storm nears the coast, and talks resume after a week of delays'"
)
SUBTITLES = ",".join(
    f"drawtext=text='{line}':x=(w-tw)/2:y=h*0.8:fontsize=h/11:fontcolor=yellow:borderw=3"
    f":enable='eq(mod(floor(t/1.3),3),{turn})'"
    for turn, line in enumerate(["Where were you last night", "I told you already", "Nobody believes that"])
)


def sticker(r: random.Random) -> Edit:
    place = f"x=iw*{r.uniform(0, 0.6):.2f}:y=ih*{r.uniform(0, 0.5):.2f}"
    return Edit(f"[span]drawbox={place}:w=iw*0.35:h=ih*0.45:c=orange:t=fill,{boxed()}")


def side_by_side(r: random.Random) -> Edit:
    order = r.choice(["[a][b]", "[b][a]"])
    return Edit(f"[span]{fill(320, 360)}[a];[backdrop]{fill(320, 360)}[b];{order}hstack=shortest=1")


def meme(r: random.Random) -> Edit:
    return Edit(
        f"[span]{fit(480, 330)},pad=480:480:-1:140:white,"
        "drawtext=text='when the weekend is over':x=20:y=30:fontsize=34,"
        "drawtext=text='and nobody told you':x=20:y=76:fontsize=34",
        size=(480, 480),
    )


def handheld(r: random.Random) -> Edit:
    sway = f"x='40+9*sin(t*{r.uniform(1.5, 3):.1f})':y='25+6*sin(t*{r.uniform(1.5, 3):.1f})'"
    return Edit(
        f"[span]{fit(600, 340)},pad=720:410:-1:-1:0x282018,rotate='0.02*sin(t*1.3)',"
        f"crop=640:360:{sway},gblur=sigma=1,noise=alls=8:allf=t"
    )


MORE_EDITS = {
    "ticker": lambda r: Edit(f"[span]{boxed()},{TICKER}"),
    "subtitles": lambda r: Edit(f"[span]{boxed()},{SUBTITLES}"),
    "sticker": sticker,
    "side-by-side": side_by_side,
    "meme": meme,
    "handheld": handheld,
    "portrait-crop": lambda r: Edit(f"[span]{fill(270, 480)}", size=(270, 480)),
    "stretch": lambda r: Edit(f"[span]{crop(r, 0.8, 0.95)},scale=480:360", size=(480, 360)),
    "choppy": lambda r: Edit(f"[span]fps={r.choice([5, 8, 12])},fps=25,{boxed()}"),
    "blur": lambda r: Edit(f"[span]{boxed()},gblur=sigma={r.uniform(3, 6):.1f}"),
    "upside-down": lambda r: Edit(f"[span]vflip,{grade(r)},{boxed()}", speed=r.uniform(0.5, 2)),
    "dim": lambda r: Edit(f"[span]{boxed()},lutyuv=y=16+(val-16)*{r.uniform(0.15, 0.3):.2f},fade=in:d=1"),
}

if __name__ == "__main__":
    main(__doc__, MORE_EDITS)
