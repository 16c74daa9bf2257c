apiVersion: v2
name: notes
description: A small app whose chart is also a Capstan package
version: 1.0.0
