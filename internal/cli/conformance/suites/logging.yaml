settings:
  allowQuery: {namespaces: ["*"]}
probes:
- field: format
  request: {format: JSON}
- field: excludeContainers
  request: {excludeContainers: [chatty-helper]}
  carries: [chatty-helper]
  fromStart: true
- field: query
  request: {query: true}
  neutral: true
settingProbes:
- name: retention
  settings: {retention: 37d}
  carries: ['37d|888h|3196800']
- name: storage
  settings: {storage: {size: 73Gi, className: fast-disks}}
  carries: [73Gi, fast-disks]
charts:
- chart: victoria-logs-collector
  values: '"insert\.disable":true'
  otherwise: any pod can write to the store through the collector, whatever the store's NetworkPolicy says
- chart: victoria-logs-collector
  values: '"timeField":\["'
  otherwise: a JSON line whose own time is older than the retention is dropped
