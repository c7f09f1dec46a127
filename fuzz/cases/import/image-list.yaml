apiVersion: eraser.sh/v1
kind: ImageList
metadata: {name: imagelist}
spec: {images: ["docker.io/library/alpine:3.7.3", "*"]}
