SUFFIXES=(".wav",)
