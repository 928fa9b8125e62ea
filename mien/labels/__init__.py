"""Labels by the frame: bouts from marks, and regimes without any. Nothing here knows of the network."""
