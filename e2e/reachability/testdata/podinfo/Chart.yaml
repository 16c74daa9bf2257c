apiVersion: v2
name: podinfo
description: A stand-in with the names, labels and ports of the podinfo chart.
version: 6.14.1
