"""Skeletons, kinematics, and pose features with their inverse."""
