"""Drive a character from scripted controls, as a game loop would from a pad: python live_character.py [MODEL]

Without a model it learns three simulated walks first.
"""

import sys

import numpy as np

import mien

if len(sys.argv) > 1 and sys.argv[1].endswith(".mien"):
    model = mien.load(sys.argv[1])
else:
    model = mien.SequenceModel(30, 10, max_steps=100, random_state=0, progress=False).fit(mien.walking_figures(1, 6))
first, second = model.classes_[[0, -1]]
# Seconds, the style, the speed, and degrees a second to the left. A speed of None is the style's own.
script = [(3, first, None, 0), (3, first, None, 30), (3, second, None, 0), (2, second, 0, 0)]

stream = model.stream()
for seconds, style, speed, turn in script:
    places = []
    for _ in range(round(seconds * model.layout_.frame_rate)):
        stream.generate(style, speed=speed, turn=turn)
        # An engine would set each bone of pose.names to pose.rotations here.
        places.append(stream.pose.positions)
    x, z, heading = stream.pose.root
    last_move = np.abs(places[-1] - places[-2]).max()
    print(f"{style}: at ({x:.0f}, {z:.0f}), heading {heading:.0f} degrees; the quickest joint moved {last_move:.2f}")
