---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: servicemeshes.capstan.dev
spec:
  group: capstan.dev
  names:
    categories:
    - capstan
    kind: ServiceMesh
    listKind: ServiceMeshList
    plural: servicemeshes
    shortNames:
    - mesh
    singular: servicemesh
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.provider
      name: Provider
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.swap.phase
      name: Swap
      type: string
    - jsonPath: .status.swap.to
      name: To
      type: string
    - jsonPath: .status.swap.moved
      name: Moved
      type: integer
    - jsonPath: .status.swap.total
      name: Total
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ServiceMesh gives pods an identity and encrypts the traffic between
          them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ServiceMeshSpec chooses a provider, and holds the settings
              that every provider understands.
            properties:
              drain:
                description: |-
                  Drain keeps each meshed pod behind a Service serving for this long after it is told to stop, as Routing's drain
                  does for routed pods. A swap, which restarts them all, waits as long between its phases. At most 1h. Changing it
                  restarts those pods.
                maxLength: 24
                minLength: 2
                pattern: ^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$
                type: string
              external:
                description: External describes an installation that Capstan did not
                  make. It is ignored while management is Managed.
                properties:
                  facts:
                    description: |-
                      Facts merge over those that the provider would give if Capstan had installed it. They are what the capability
                      tells apps, such as a URL to query.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  peers:
                    additionalProperties:
                      description: ExternalPeer is a set of a provider's pods.
                      properties:
                        namespace:
                          description: Namespace is where the pods run.
                          maxLength: 63
                          minLength: 1
                          type: string
                        ports:
                          description: Ports are the pods' ports that apps connect
                            to. The default is the provider's.
                          items:
                            description: PortNumber is a TCP or UDP port.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          type: array
                        selector:
                          additionalProperties:
                            type: string
                          description: Selector holds labels of the pods. The default
                            is those that the provider's own chart gives them.
                          type: object
                      required:
                      - namespace
                      type: object
                    description: Peers say where the provider's pods run, by the provider's
                      name for them.
                    maxProperties: 32
                    type: object
                type: object
              lifecycle:
                description: Lifecycle applies to the provider's components, which
                  are the Addons that install it.
                properties:
                  create:
                    description: |-
                      Create says what happens if an object exists and is not the Addon's. Only an Addon can say Adopt, never its
                      package. The default is FailIfExists.
                    enum:
                    - FailIfExists
                    - Adopt
                    - SkipIfExists
                    type: string
                  delete:
                    description: Delete says what happens to an object that the chart
                      drops, or whose Addon is deleted. The default is Delete.
                    enum:
                    - Delete
                    - Orphan
                    type: string
                  drift:
                    description: Drift says what happens when someone else changes
                      or deletes an object. The default is Repair.
                    enum:
                    - Repair
                    - Report
                    - Ignore
                    type: string
                  initialDeploy:
                    description: |-
                      InitialDeploy says who performs the first deploy. It has no effect afterwards. The default is Operator, unless
                      the operator is set otherwise.
                    enum:
                    - Operator
                    - Installer
                    type: string
                  onFailure:
                    description: |-
                      OnFailure says what follows a failed deploy, which never uninstalls. Rollback applies to upgrades only. The
                      default is Retry.
                    enum:
                    - Retry
                    - Rollback
                    type: string
                  postHooks:
                    description: |-
                      PostHooks says whether post-install and post-upgrade hooks run before the wait for health, as in Helm, or after
                      it, as with its --wait. The default is BeforeReady.
                    enum:
                    - BeforeReady
                    - AfterReady
                    type: string
                  rules:
                    description: |-
                      Rules choose strategies for some objects. The last match wins, and a strategy that a rule leaves out stays as it
                      was chosen before.
                    items:
                      description: LifecycleRule chooses strategies for the objects
                        that it matches.
                      properties:
                        create:
                          description: |-
                            Create says what happens if an object exists and is not the Addon's. Only an Addon can say Adopt, never its
                            package. The default is FailIfExists.
                          enum:
                          - FailIfExists
                          - Adopt
                          - SkipIfExists
                          type: string
                        delete:
                          description: Delete says what happens to an object that
                            the chart drops, or whose Addon is deleted. The default
                            is Delete.
                          enum:
                          - Delete
                          - Orphan
                          type: string
                        drift:
                          description: Drift says what happens when someone else changes
                            or deletes an object. The default is Repair.
                          enum:
                          - Repair
                          - Report
                          - Ignore
                          type: string
                        health:
                          description: |-
                            Health says how the objects report, in place of kstatus and of their provider's rule. Its expressions are CEL
                            over self, the live object.
                          properties:
                            failed:
                              description: Failed is true once waiting for the object
                                is pointless. It wins over ready, and ends a deploy's
                                wait at once.
                              maxLength: 4096
                              type: string
                            ignore:
                              description: Ignore keeps the object from holding the
                                Addon back, whatever it reports.
                              type: boolean
                            message:
                              description: Message gives a string that says why the
                                object is not ready. The default is its conditions
                                that are not True.
                              maxLength: 4096
                              type: string
                            ready:
                              description: Ready is true once the object does its
                                job.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: 'set ready, with failed and message if you like,
                              or only ignore: true'
                            rule: 'has(self.ignore) && self.ignore ? !has(self.ready)
                              && !has(self.failed) && !has(self.message) : has(self.ready)'
                        ignoreFields:
                          description: |-
                            IgnoreFields lists JSON pointers to fields that are set on creation and then left alone. In a key, ~1 stands for
                            a slash.
                          items:
                            pattern: ^/.+
                            type: string
                          type: array
                        match:
                          description: Match selects the objects. Every field that
                            is set must fit. A rule that matches nothing is a warning.
                          properties:
                            group:
                              description: 'Group is an API group: unset means any,
                                and "" the core group.'
                              type: string
                            kind:
                              description: Kind is the objects' kind, such as Secret.
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels must all be on an object.
                              type: object
                            name:
                              description: Name is a glob for the objects' names.
                              type: string
                            namespace:
                              description: Namespace is the one that the objects are
                                in.
                              type: string
                          type: object
                        update:
                          description: Update says how an object that the Addon owns
                            is changed. The default is Apply.
                          enum:
                          - Apply
                          - ReplaceIfImmutable
                          - Never
                          type: string
                      required:
                      - match
                      type: object
                    maxItems: 256
                    type: array
                  test:
                    description: Test runs the chart's tests at the end of each install
                      and upgrade. One that fails makes the deploy fail.
                    type: boolean
                  timeout:
                    description: 'Timeout bounds each wait of a deploy: for a hook,
                      for a kind to be served, or for health. The default is 5m.'
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(ms|s|m|h))+$
                    type: string
                  update:
                    description: Update says how an object that the Addon owns is
                      changed. The default is Apply.
                    enum:
                    - Apply
                    - ReplaceIfImmutable
                    - Never
                    type: string
                type: object
              management:
                description: |-
                  Management is External if someone else installs the provider. Addons are still integrated with it. The default is
                  Managed.
                enum:
                - Managed
                - External
                type: string
              mtls:
                description: |-
                  MTLS says whether meshed pods accept plaintext. Permissive also accepts callers outside the mesh, on every port.
                  The default is Strict.
                enum:
                - Strict
                - Permissive
                type: string
              provider:
                description: Provider is the name of a CapabilityProvider, without
                  its key. Changing it starts a swap.
                maxLength: 40
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              providerSettings:
                additionalProperties:
                  description: ProviderSettings is what only one provider understands.
                  properties:
                    components:
                      additionalProperties:
                        description: ComponentOverride merges over the Addon that
                          a provider gives for one component.
                        properties:
                          lifecycle:
                            description: Lifecycle merges over the provider's and
                              the capability's.
                            properties:
                              create:
                                description: |-
                                  Create says what happens if an object exists and is not the Addon's. Only an Addon can say Adopt, never its
                                  package. The default is FailIfExists.
                                enum:
                                - FailIfExists
                                - Adopt
                                - SkipIfExists
                                type: string
                              delete:
                                description: Delete says what happens to an object
                                  that the chart drops, or whose Addon is deleted.
                                  The default is Delete.
                                enum:
                                - Delete
                                - Orphan
                                type: string
                              drift:
                                description: Drift says what happens when someone
                                  else changes or deletes an object. The default is
                                  Repair.
                                enum:
                                - Repair
                                - Report
                                - Ignore
                                type: string
                              initialDeploy:
                                description: |-
                                  InitialDeploy says who performs the first deploy. It has no effect afterwards. The default is Operator, unless
                                  the operator is set otherwise.
                                enum:
                                - Operator
                                - Installer
                                type: string
                              onFailure:
                                description: |-
                                  OnFailure says what follows a failed deploy, which never uninstalls. Rollback applies to upgrades only. The
                                  default is Retry.
                                enum:
                                - Retry
                                - Rollback
                                type: string
                              postHooks:
                                description: |-
                                  PostHooks says whether post-install and post-upgrade hooks run before the wait for health, as in Helm, or after
                                  it, as with its --wait. The default is BeforeReady.
                                enum:
                                - BeforeReady
                                - AfterReady
                                type: string
                              rules:
                                description: |-
                                  Rules choose strategies for some objects. The last match wins, and a strategy that a rule leaves out stays as it
                                  was chosen before.
                                items:
                                  description: LifecycleRule chooses strategies for
                                    the objects that it matches.
                                  properties:
                                    create:
                                      description: |-
                                        Create says what happens if an object exists and is not the Addon's. Only an Addon can say Adopt, never its
                                        package. The default is FailIfExists.
                                      enum:
                                      - FailIfExists
                                      - Adopt
                                      - SkipIfExists
                                      type: string
                                    delete:
                                      description: Delete says what happens to an
                                        object that the chart drops, or whose Addon
                                        is deleted. The default is Delete.
                                      enum:
                                      - Delete
                                      - Orphan
                                      type: string
                                    drift:
                                      description: Drift says what happens when someone
                                        else changes or deletes an object. The default
                                        is Repair.
                                      enum:
                                      - Repair
                                      - Report
                                      - Ignore
                                      type: string
                                    health:
                                      description: |-
                                        Health says how the objects report, in place of kstatus and of their provider's rule. Its expressions are CEL
                                        over self, the live object.
                                      properties:
                                        failed:
                                          description: Failed is true once waiting
                                            for the object is pointless. It wins over
                                            ready, and ends a deploy's wait at once.
                                          maxLength: 4096
                                          type: string
                                        ignore:
                                          description: Ignore keeps the object from
                                            holding the Addon back, whatever it reports.
                                          type: boolean
                                        message:
                                          description: Message gives a string that
                                            says why the object is not ready. The
                                            default is its conditions that are not
                                            True.
                                          maxLength: 4096
                                          type: string
                                        ready:
                                          description: Ready is true once the object
                                            does its job.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: 'set ready, with failed and message
                                          if you like, or only ignore: true'
                                        rule: 'has(self.ignore) && self.ignore ? !has(self.ready)
                                          && !has(self.failed) && !has(self.message)
                                          : has(self.ready)'
                                    ignoreFields:
                                      description: |-
                                        IgnoreFields lists JSON pointers to fields that are set on creation and then left alone. In a key, ~1 stands for
                                        a slash.
                                      items:
                                        pattern: ^/.+
                                        type: string
                                      type: array
                                    match:
                                      description: Match selects the objects. Every
                                        field that is set must fit. A rule that matches
                                        nothing is a warning.
                                      properties:
                                        group:
                                          description: 'Group is an API group: unset
                                            means any, and "" the core group.'
                                          type: string
                                        kind:
                                          description: Kind is the objects' kind,
                                            such as Secret.
                                          type: string
                                        labels:
                                          additionalProperties:
                                            type: string
                                          description: Labels must all be on an object.
                                          type: object
                                        name:
                                          description: Name is a glob for the objects'
                                            names.
                                          type: string
                                        namespace:
                                          description: Namespace is the one that the
                                            objects are in.
                                          type: string
                                      type: object
                                    update:
                                      description: Update says how an object that
                                        the Addon owns is changed. The default is
                                        Apply.
                                      enum:
                                      - Apply
                                      - ReplaceIfImmutable
                                      - Never
                                      type: string
                                  required:
                                  - match
                                  type: object
                                maxItems: 256
                                type: array
                              test:
                                description: Test runs the chart's tests at the end
                                  of each install and upgrade. One that fails makes
                                  the deploy fail.
                                type: boolean
                              timeout:
                                description: 'Timeout bounds each wait of a deploy:
                                  for a hook, for a kind to be served, or for health.
                                  The default is 5m.'
                                maxLength: 24
                                pattern: ^([0-9]{1,5}(ms|s|m|h))+$
                                type: string
                              update:
                                description: Update says how an object that the Addon
                                  owns is changed. The default is Apply.
                                enum:
                                - Apply
                                - ReplaceIfImmutable
                                - Never
                                type: string
                            type: object
                          source:
                            description: Source changes some fields of the component's
                              source, and leaves the rest.
                            properties:
                              chart:
                                description: Chart replaces the chart's name in a
                                  repository.
                                type: string
                              digest:
                                description: Digest pins an OCI manifest, or a repository's
                                  chart archive.
                                pattern: ^sha256:[a-f0-9]{64}$
                                type: string
                              git:
                                description: Git replaces the component's whole source.
                                properties:
                                  path:
                                    description: Path is the folder, or the one YAML
                                      file, to deploy. The default is the repository's
                                      root.
                                    type: string
                                  ref:
                                    description: Ref is a tag, a branch, or a commit
                                      of at least seven digits. The default is the
                                      remote's HEAD.
                                    type: string
                                  url:
                                    description: URL is https://, http://, ssh://,
                                      git@host:path or git://. The CLI also takes
                                      a repository on disk.
                                    minLength: 1
                                    type: string
                                required:
                                - url
                                type: object
                              plainHTTP:
                                description: PlainHTTP reaches an OCI registry without
                                  TLS.
                                type: boolean
                              secretRef:
                                description: SecretRef names a Secret in the operator's
                                  namespace with credentials, a private CA, or both.
                                properties:
                                  name:
                                    description: Name is that of the object.
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                              url:
                                description: URL replaces the address of the chart,
                                  or of its repository.
                                maxLength: 2048
                                pattern: ^(oci|https?)://.+$
                                type: string
                              version:
                                description: Version replaces the chart's version.
                                type: string
                            type: object
                          values:
                            description: Values merge over the chart values that the
                              provider gives.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          valuesFrom:
                            description: ValuesFrom reads from the operator's namespace.
                              As in any Addon, values win over it, the provider's
                              too.
                            items:
                              description: ValuesReference reads values from a Secret
                                or a ConfigMap.
                              properties:
                                key:
                                  description: Key is the entry of the object's data
                                    to read. The default is values.yaml.
                                  type: string
                                kind:
                                  description: Kind is that of the object to read.
                                  enum:
                                  - Secret
                                  - ConfigMap
                                  type: string
                                name:
                                  description: Name is that of the object, which may
                                    be one of the Addon's own secrets.
                                  minLength: 1
                                  type: string
                                optional:
                                  description: Optional tolerates a missing object
                                    or key. Otherwise the Addon reports ValuesFailed
                                    until it is there.
                                  type: boolean
                                targetPath:
                                  description: |-
                                    TargetPath puts the key's content at a path such as a.b[0].c\.d, instead of merging it as YAML at the root. It
                                    stays text, unless it replaces a number or a boolean and reads as one.
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            maxItems: 32
                            type: array
                        type: object
                      description: Components holds, by a component's short name,
                        what merges over the Addon that the provider gives for it.
                      maxProperties: 32
                      type: object
                    config:
                      description: Config is checked against the provider's own schema.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                description: ProviderSettings holds settings by provider name. An
                  entry is ignored until its provider is chosen.
                maxProperties: 16
                type: object
              require:
                description: Require puts every Addon of some namespaces in the mesh,
                  whether it asks or not.
                properties:
                  except:
                    description: Except lists globs of namespaces that are left out.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  namespaces:
                    description: Namespaces lists globs, which are matched against
                      the namespace that an app runs in.
                    items:
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                required:
                - namespaces
                type: object
              swap:
                description: 'Swap controls a rollout: how Addons move to another
                  provider, to new files of the same one, or to new settings.'
                properties:
                  allowPlaintext:
                    description: 'AllowPlaintext lets a Strict mesh accept plaintext
                      while it is swapped: two meshes share no mTLS.'
                    type: boolean
                  batchSize:
                    description: |-
                      BatchSize is how many Addons move at a time. The next batch starts when all of them have finished. The default is
                      10.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  paused:
                    description: Paused lets no further Addon move, in either direction.
                      Installing goes on, and so does a batch that has begun.
                    type: boolean
                  retire:
                    description: |-
                      Retire names the old provider of Routing, once DNS points at the new one. Until then both serve every route.
                      For Monitoring it skips the wait for the new provider to warm up.
                    type: string
                type: object
            required:
            - provider
            type: object
          status:
            default:
              observedGeneration: -1
            description: CapabilityStatus is derived from the capability's record
              and its components, and is rebuilt if it is lost.
            properties:
              addresses:
                description: Addresses lists where each gateway of a Routing is reached,
                  under both providers during a swap.
                items:
                  description: GatewayAddress is one address of one gateway.
                  properties:
                    address:
                      description: Address is an IP address or a host name.
                      type: string
                    gateway:
                      description: Gateway is a key of spec.gateways.
                      type: string
                    provider:
                      description: Provider is the one that runs the gateway.
                      type: string
                  required:
                  - address
                  - gateway
                  - provider
                  type: object
                type: array
              components:
                description: Components lists the Addons, in the operator's namespace,
                  that install the provider.
                items:
                  description: ComponentStatus reports one component.
                  properties:
                    message:
                      description: Message says why the component is not Ready.
                      type: string
                    name:
                      description: Name is that of the component's Addon.
                      type: string
                    provider:
                      description: Provider is the one that the component belongs
                        to.
                      type: string
                    ready:
                      description: Ready says whether the component's Addon is Ready.
                      type: boolean
                  required:
                  - name
                  - ready
                  type: object
                type: array
              conditions:
                description: Conditions has Ready and, while that is false, Reconciling
                  or Stalled with the same reason.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: a time must be in RFC 3339
                    rule: self.lastTransitionTime >= timestamp('0001-01-01T00:00:00Z')
                      && self.lastTransitionTime <= timestamp('9999-12-31T23:59:59Z')
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  describes.
                format: int64
                type: integer
              provider:
                description: Provider is the one in effect. It changes when a swap
                  ends.
                type: string
              swap:
                description: Swap is present while a rollout lasts.
                properties:
                  from:
                    description: From is the old provider. It is also the new one
                      when only the provider's files or the settings change.
                    type: string
                  moved:
                    description: Moved counts the Addons that are on the new provider.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  phase:
                    description: Phase is Planning, Installing, Relaxing, Moving,
                      Tightening, AwaitingRetirement or Retiring.
                    type: string
                  to:
                    description: To is the new provider.
                    type: string
                  total:
                    description: Total counts the Addons that use the capability.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - from
                - moved
                - phase
                - to
                - total
                type: object
              warnings:
                description: Warnings lists problems that do not block the capability.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a cluster has one ServiceMesh, named default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
    subresources:
      status: {}
