"""Render the clips that mien added to characters, side by side: blender -b -P in_blender.py -- FOLDER N_FRAMES

Each FOLDER/NAME.glb has a clip called NAME, which stays in place. Every second frame becomes a PNG there.
"""

import sys
from pathlib import Path

import bpy
import numpy

# Blender 3's importer still uses this name.
numpy.bool = bool
folder, n_frames = Path(sys.argv[-2]), int(sys.argv[-1])
bpy.ops.wm.read_factory_settings(use_empty=True)
scene, files = bpy.context.scene, sorted(folder.glob("*.glb"))
scene.render.fps = 30
for place, path in enumerate(files):
    bpy.ops.import_scene.gltf(filepath=str(path))
    armature = next(thing for thing in bpy.context.selected_objects if thing.type == "ARMATURE")
    for track in armature.animation_data.nla_tracks:
        track.mute = True
    armature.animation_data.action = next(clip for clip in bpy.data.actions if clip.name.startswith(path.stem))
    armature.location.x, armature.rotation_mode, armature.rotation_euler.z = 2.2 * place, "XYZ", 0.9
for thing in bpy.data.objects:
    thing.hide_render = any(word in thing.name for word in ("Sword", "Shield", "Cape"))
bpy.ops.mesh.primitive_plane_add(size=300)
bpy.ops.object.light_add(type="SUN", rotation=(0.7, 0.2, 0.6))
bpy.context.object.data.energy = 1.8
bpy.ops.object.camera_add(location=(1.1 * (len(files) - 1), -12, 3.0), rotation=(1.42, 0, 0))
scene.camera, scene.world = bpy.context.object, bpy.data.worlds.new("sky")
scene.camera.data.lens, scene.world.color = 190 / len(files), (0.7, 0.7, 0.7)
scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.max_bounces = 24, False, 0
scene.render.resolution_x, scene.render.resolution_y = 170 * len(files), 230
for frame in range(0, n_frames, 2):
    scene.frame_set(frame)
    scene.render.filepath = str(folder / f"{frame:03}.png")
    bpy.ops.render.render(write_still=True)
