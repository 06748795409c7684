# Generated from runtime/hivelet/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: toolservers.hivelet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hivelet.dev
  scope: Namespaced
  names:
    kind: ToolServer
    plural: toolservers
    singular: toolserver
    categories:
    - hivelet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Tools
      type: integer
      jsonPath: .status.toolCount
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A ToolServer gives tools to a namespace's agents, from a command, a container, a URL or an
          OpenAPI document.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
          spec:
            properties:
              headers:
                default: []
                description: HTTP headers to send with every request.
                items:
                  properties:
                    name:
                      description: The header's name.
                      maxLength: 100
                      pattern: ^[-A-Za-z0-9_]+$
                      type: string
                    value:
                      pattern: ^[ -~]*$
                      type: string
                      description: The header's value, if it is not secret.
                    secret:
                      properties:
                        name:
                          description: The name of the Secret or ConfigMap, which must be in this namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        key:
                          description: The key that holds the value.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: The Secret that holds the header's value.
                    prefix:
                      description: Text to put before the value, such as `Bearer `.
                      pattern: ^[ -~]*$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: Give exactly one of `value`, `secret`.
                    rule: '(has(self.value) ? 1 : 0) + (has(self.secret) ? 1 : 0) == 1'
                maxItems: 20
                type: array
              readOnly:
                default: []
                description: The server's tools that change nothing. Hivelet ignores the server's own hints about
                  this.
                items:
                  maxLength: 128
                  pattern: ^([-A-Za-z0-9_.]+\*?|\*)$
                  type: string
                type: array
              idempotent:
                default: []
                description: The server's tools that are safe to run again after a crash.
                items:
                  maxLength: 128
                  pattern: ^([-A-Za-z0-9_.]+\*?|\*)$
                  type: string
                type: array
              untrusted:
                default: false
                description: The server's tools whose results taint the task that reads them. Give a list, or `true`
                  for all tools.
                x-kubernetes-preserve-unknown-fields: true
              timeoutSeconds:
                default: 300
                description: How long one call may take, in seconds.
                maximum: 3600
                minimum: 1
                type: integer
              requirements:
                default: []
                description: The Python packages to install first, as in a `requirements.txt`.
                items:
                  maxLength: 500
                  pattern: ^[A-Za-z0-9][ -~]*$
                  type: string
                maxItems: 1000
                type: array
              packageIndexes:
                default: []
                description: Private indexes, which are searched in order before the default one.
                items:
                  properties:
                    url:
                      description: The URL of the index, which usually ends in `/simple`.
                      maxLength: 2000
                      pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                      type: string
                    username:
                      maxLength: 200
                      type: string
                      description: The user name. The default is `__token__`.
                    password:
                      properties:
                        name:
                          description: The name of the Secret or ConfigMap, which must be in this namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        key:
                          description: The key that holds the value.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: The Secret that holds the password or the token.
                    default:
                      type: boolean
                      default: false
                      description: If true, the index replaces the default one, and is searched last.
                  required:
                  - url
                  type: object
                maxItems: 10
                type: array
              command:
                items:
                  type: string
                maxItems: 100
                minItems: 1
                type: array
                description: A program that speaks MCP on its standard streams, with its arguments. No shell reads
                  it. `$(NAME)` stands for a variable of `env`.
              configMap:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                description: A ConfigMap with the files of the folder in which `command` runs. `hivelet deploy`
                  creates one.
              maxSessions:
                maximum: 500
                minimum: 1
                type: integer
                description: How many tasks may have a process of `command` at one time. The default is 10.
              image:
                minLength: 1
                type: string
                description: With `port`, an image that serves MCP over HTTP. With `command`, an image that is built
                  on Hivelet's runtime image.
              port:
                maximum: 65535
                minimum: 1
                type: integer
                description: The port on which `image` serves MCP.
              path:
                maxLength: 500
                pattern: ^/\S*$
                type: string
                description: The path of the endpoint on `port`. The default is `/mcp`.
              args:
                items:
                  type: string
                maxItems: 100
                type: array
                description: The arguments of the entrypoint of `image`.
              url:
                maxLength: 2000
                pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                type: string
                description: The URL of a server that speaks Streamable HTTP, or the older SSE.
              openapi:
                properties:
                  url:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: The URL of the document, which is JSON or YAML.
                  configMap:
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap, which must be in this namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      key:
                        description: The key that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The ConfigMap and the key that hold the document.
                  baseUrl:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: The URL of the API itself. The default is the first of the document's `servers`.
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of `url`, `configMap`.
                  rule: '(has(self.url) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                description: An OpenAPI document. Each of its operations becomes a tool.
              oauth:
                properties:
                  grant:
                    default: clientCredentials
                    description: With `clientCredentials`, every call is made as the client. With `tokenExchange`,
                      the caller's token is exchanged (RFC 8693), and the call is made as the caller.
                    enum:
                    - clientCredentials
                    - tokenExchange
                    type: string
                  issuer:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: The authorization server, whose metadata names its token endpoint.
                  tokenUrl:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: The token endpoint of a server that publishes no metadata.
                  clientId:
                    description: The client's id.
                    maxLength: 500
                    minLength: 1
                    type: string
                  clientSecret:
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap, which must be in this namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      key:
                        description: The key that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The Secret that holds the client's secret.
                  scopes:
                    default: []
                    description: The scopes to ask for.
                    items:
                      type: string
                    maxItems: 50
                    type: array
                  parameters:
                    default: {}
                    description: More parameters of the token request, such as `audience`. An empty value removes
                      a parameter, such as `resource`.
                    maxProperties: 20
                    type: object
                    additionalProperties:
                      type: string
                required:
                - clientId
                - clientSecret
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of `issuer`, `tokenUrl`.
                  rule: '(has(self.issuer) ? 1 : 0) + (has(self.tokenUrl) ? 1 : 0) == 1'
                - message: A caller's token is sent only to its own issuer. Give `issuer` instead of `tokenUrl`.
                  rule: self.grant != 'tokenExchange' || has(self.issuer)
                description: How the gateway gets an access token for the server.
              env:
                default: []
                description: Environment variables for `command` or `image`.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                    value:
                      type: string
                      description: The variable's value. It is taken literally, so `$(NAME)` is not expanded.
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, which must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: Reads the value from a key of a Secret.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, which must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: Reads the value from a key of a ConfigMap.
                      type: object
                      x-kubernetes-validations:
                      - message: Give exactly one of `secretKeyRef`, `configMapKeyRef`.
                        rule: '(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1'
                      description: Where to read the variable's value from.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: '`value` does not go with `valueFrom`. Remove one of them.'
                    rule: '!has(self.value) || !has(self.valueFrom)'
                maxItems: 200
                type: array
              resources:
                properties:
                  requests:
                    default: {}
                    description: The resources that the scheduler reserves for the container.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                  limits:
                    default: {}
                    description: The maximum resources that the container may use.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                type: object
                description: The resource requests and limits of the server's container.
              podTemplate:
                properties:
                  metadata:
                    properties:
                      labels:
                        default: {}
                        description: Additional labels for the pod.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        default: {}
                        description: Additional annotations for the pod.
                        type: object
                        additionalProperties:
                          type: string
                    type: object
                    default: {}
                    description: Labels and annotations that are added to the pod.
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    properties:
                      serviceAccountName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: A ServiceAccount of this namespace, whose token the pod gets. The manifest's
                          author must have permission to create pods. Not for zombies.
                      runtimeClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: The RuntimeClass of a sandbox, such as gVisor or Kata.
                      nodeSelector:
                        type: object
                        description: The labels that the pod's node must have, as in a Pod.
                        additionalProperties:
                          type: string
                      affinity:
                        type: object
                        description: The pod's affinity rules, as in a Pod.
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        description: The pod's tolerations, as in a Pod.
                      topologySpreadConstraints:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        description: How the pods are spread over the cluster, as in a Pod.
                      priorityClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: The pod's PriorityClass. The `system-` classes are not allowed.
                      imagePullSecrets:
                        default: []
                        description: Secrets for pulling the image. The manifest's author must have permission to
                          read them.
                        items:
                          properties:
                            name:
                              description: The object's name. It must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumes:
                        default: []
                        description: Additional volumes for the pod.
                        items:
                          properties:
                            name:
                              description: The volume's name.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            emptyDir:
                              properties:
                                medium:
                                  type: string
                                  description: With `Memory`, the volume is kept in memory.
                                  enum:
                                  - Memory
                                sizeLimit:
                                  pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                  description: The maximum size of the volume.
                              type: object
                              description: A scratch folder.
                              x-kubernetes-preserve-unknown-fields: true
                            configMap:
                              properties:
                                name:
                                  description: The object's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                              description: A ConfigMap to mount. The manifest's author must have permission to read
                                it.
                              x-kubernetes-preserve-unknown-fields: true
                            secret:
                              properties:
                                secretName:
                                  description: The Secret's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - secretName
                              type: object
                              description: A Secret to mount. The manifest's author must have permission to read
                                it. Zombies cannot mount a Secret.
                              x-kubernetes-preserve-unknown-fields: true
                            persistentVolumeClaim:
                              properties:
                                claimName:
                                  description: The PersistentVolumeClaim's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                readOnly:
                                  type: boolean
                                  description: Whether the volume is attached read-only.
                              required:
                              - claimName
                              type: object
                              description: A claim to mount. The manifest's author must have permission to create
                                pods. Not for zombies.
                              x-kubernetes-preserve-unknown-fields: true
                            csi:
                              properties:
                                driver:
                                  description: The CSI driver, such as `secrets-store.csi.k8s.io`.
                                  minLength: 1
                                  type: string
                                readOnly:
                                  type: boolean
                                  description: Whether the volume is attached read-only.
                                fsType:
                                  type: string
                                  description: The type of the volume's file system.
                                volumeAttributes:
                                  type: object
                                  description: The driver's own settings.
                                  additionalProperties:
                                    type: string
                                nodePublishSecretRef:
                                  properties:
                                    name:
                                      description: The object's name. It must be in this namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - name
                                  type: object
                                  description: A Secret for the driver. The manifest's author must have permission
                                    to read it.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - driver
                              type: object
                              description: A CSI volume. The manifest's author must have permission to create pods.
                                Not for zombies.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: Give exactly one of `emptyDir`, `configMap`, `secret`, `persistentVolumeClaim`,
                              `csi`.
                            rule: '(has(self.emptyDir) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret)
                              ? 1 : 0) + (has(self.persistentVolumeClaim) ? 1 : 0) + (has(self.csi) ? 1 : 0) ==
                              1'
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 50
                        type: array
                      containers:
                        default: []
                        description: Says where the pod's container mounts the `volumes`.
                        items:
                          properties:
                            name:
                              description: The name of the pod's only container.
                              type: string
                              enum:
                              - worker
                            volumeMounts:
                              default: []
                              description: Additional volume mounts for the container.
                              items:
                                properties:
                                  name:
                                    description: The name of an entry of `volumes`.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  mountPath:
                                    description: The path at which the volume is mounted.
                                    pattern: ^/
                                    type: string
                                  readOnly:
                                    type: boolean
                                    description: Whether the mount is read-only.
                                  subPath:
                                    type: string
                                    description: The path inside the volume to mount, instead of its root.
                                required:
                                - name
                                - mountPath
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 1
                        type: array
                    type: object
                    default: {}
                    description: Settings that are added to the pod's spec.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                description: Additional settings for the server's pod.
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: Give exactly one of `command`, `port`, `url`, `openapi`.
              rule: '(has(self.command) ? 1 : 0) + (has(self.port) ? 1 : 0) + (has(self.url) ? 1 : 0) + (has(self.openapi)
                ? 1 : 0) == 1'
            - message: '`port` needs `image`. Add that, or remove `port`.'
              rule: '!has(self.port) || has(self.image)'
            - message: '`path` needs `port`. Add that, or remove `path`.'
              rule: '!has(self.path) || has(self.port)'
            - message: '`args` needs `port`. Add that, or remove `args`.'
              rule: '!has(self.args) || has(self.port)'
            - message: '`configMap` needs `command`. Add that, or remove `configMap`.'
              rule: '!has(self.configMap) || has(self.command)'
            - message: '`maxSessions` needs `command`. Add that, or remove `maxSessions`.'
              rule: '!has(self.maxSessions) || has(self.command)'
            - message: '`oauth` does not go with `command`. Remove one of them.'
              rule: '!has(self.oauth) || !has(self.command)'
            description: The desired state of the tool server.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation that the operator last saw.
              conditions:
                items:
                  properties:
                    type:
                      description: 'The condition''s type: `Ready`, `Succeeded`, `Measured`, `Reconciling` or `Stalled`.'
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: A one-word code that says why the condition has this status.
                      type: string
                    message:
                      description: An explanation of the reason, with the fix if there is one.
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation of the resource that the condition describes.
                      type: integer
                    lastTransitionTime:
                      description: The time when `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                description: The conditions that describe the resource's state.
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              tools:
                items:
                  type: string
                type: array
                description: The names of the server's tools.
              toolCount:
                type: integer
                description: The number of the server's tools.
            type: object
            description: The state of the resource, as the operator last observed it.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
