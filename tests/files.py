"""Small files in each format."""

import numpy as np
import soundfile

from tests.simulated import tones

HIERARCHY = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Zrotation Yrotation Xrotation Xposition Yposition Zposition
  JOINT Left Arm {
    OFFSET 1 0 0
    CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
    JOINT Hand_End {
      OFFSET 0 3 0
      CHANNELS 3 yrotation xrotation zrotation
      JOINT Hand_End {
        OFFSET 0 2 0
        CHANNELS 2 Xrotation Zrotation
        JOINT Tip {
          OFFSET 0 1 1
          CHANNELS 1 Yrotation
          End Site {
            OFFSET 1 0 0
          }
        }
      }
    }
  }
}
MOTION
Frames: 40
Frame Time: 0.033
"""
ASF = """:units
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  orientation 0 0 0
:bonedata
  begin
    name arm
    direction 0 0 1
    length 2
    axis 0 0 90 XYZ
    dof rx rz
  end
:hierarchy
  begin
    root arm
  end
"""
AMC = ":DEGREES\n1\nroot 0 0 0 0 0 0\narm 0 0\n2\nroot 1 2 3 0 0 0\narm 90 0\n"
TABLE = """id,date,activity,höhe,speed
007,2024-01-12,walk,1.5,10
007,2024-01-13,walk,,11.25
007,2024-01-15,,2.5,12
08,2024-01-12,run,-3.5,20
08,2024-01-13,run,4,21
"""


def awkward_bvh():
    """Rotations before positions, joints of 6, 3, 2 and 1 channels, and names with spaces and repeats."""
    rng = np.random.default_rng(0)
    rows = (rng.uniform(-170, 170, 18) + rng.normal(0, 4, (40, 18)).cumsum(0)).round(3)
    return HIERARCHY + "\n".join(" ".join(map(str, row)) for row in rows), rows


def utterance(path, pitches=(300, 900, 2000), seed=0, labels=("aa", "iy", "s"), suffix=".phn", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tones(pitches, seed=seed), 16000, **options)
    if suffix:
        path.with_suffix(suffix).write_text(
            "".join(f"{4800 * i} {4800 * (i + 1)} {label}\n" for i, label in enumerate(labels))
        )
    return path
