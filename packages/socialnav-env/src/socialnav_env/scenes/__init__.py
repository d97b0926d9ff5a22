"""What a scene is: triangles, textures, labels, navmeshes, objects and rooms."""
