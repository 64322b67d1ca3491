# KubeVirt, after its pkg/virt-controller/services and the memory overhead of pkg/hypervisor/kvm.

- group: kubevirt.io
  kind: VirtualMachine
  related:
    instance_type:
      group: instancetype.kubevirt.io
      kind: >-
        {{ 'VirtualMachineInstancetype' if spec.instancetype.kind | lower == 'virtualmachineinstancetype'
        else 'VirtualMachineClusterInstancetype' }}
      name: "{{ spec.instancetype.name }}"
  let:
    vmi: "{{ spec.template.spec }}"
    type: "{{ instance_type.spec }}"
    cpu: "{{ vmi.domain.cpu or type.cpu }}"
    devices: "{{ vmi.domain.devices }}"
    requests: "{{ vmi.domain.resources.requests }}"
    limits: "{{ vmi.domain.resources.limits }}"
    vcpus: >-
      {{ cpu.guest or ((cpu.cores or 1) * (cpu.sockets or 1) * (cpu.threads or 1) if cpu.cores or cpu.sockets or cpu.threads
      else (limits.cpu or requests.cpu or 1) | quantity | ceil) }}
    memory: "{{ (requests.memory or limits.memory or vmi.domain.memory.guest or type.memory.guest) | quantity | ceil }}"
    page: "{{ vmi.domain.memory.hugepages.pageSize or type.memory.hugepages.pageSize }}"
    passed: ["{{ devices.gpus or type.gpus }}", "{{ devices.hostDevices or type.hostDevices }}"]
    dedicated: "{{ cpu.dedicatedCpuPlacement or cpu.dedicatedCPUPlacement }}"
    guaranteed: "{{ dedicated or (limits.cpu and limits.memory and limits.cpu == requests.cpu and limits.memory == requests.memory) }}"
    probes: ["{{ vmi.livenessProbe.exec }}", "{{ vmi.readinessProbe.exec }}"]
    mebibytes:
    - 248
    - "{{ 8 * vcpus }}"
    - "{{ 32 if devices.autoattachGraphicsDevice != false }}"
    - "{{ 128 if vmi.architecture == 'arm64' }}"
    - "{{ 1024 if passed or devices.interfaces | selectattr('sriov', 'defined') | list }}"
    - "{{ 53 if devices.tpm is defined }}"
    - "{{ 100 if guaranteed }}"
    - "{{ 100 + 10 * (probes | length) if probes }}"
    - "{{ 256 if vmi.domain.launchSecurity.sev is defined or vmi.domain.launchSecurity.snp is defined }}"
    overhead: "{{ memory // 512 + (mebibytes | sum) * 1048576 }}"
    cores: "{{ vcpus + (1 if cpu.isolateEmulatorThread else 0) if dedicated }}"
    total: "{{ (0 if page else memory) + (0 if vmi.domain.resources.overcommitGuestOverhead else overhead) }}"
    runs: >-
      {{ spec.running or spec.runStrategy == 'Always' or spec.runStrategy == 'Manual' and status.created
      or spec.runStrategy in ['RerunOnFailure', 'Once'] and status.printableStatus != 'Stopped' }}
  warnings:
  - $if: "{{ runs and spec.instancetype and not instance_type and not status.created }}"
    $value: "the input lacks its instance type {{ spec.instancetype.name }}, so its size is not known"
  groups:
  - $if: "{{ runs }}"
    name: "{{ name }}"
    like: StatefulSet
    owner: VirtualMachineInstance
    replicas: 1
    # A changed machine keeps running as it is until it is restarted.
    updateStrategy: {type: OnDelete}
    selector: {kubevirt.io: virt-launcher, vm.kubevirt.io/name: "{{ vmi.hostname or name }}"}
    defaults:
      spec:
        containers:
        - $if: "{{ devices.autoattachSerialConsole != false and devices.logSerialConsole != false }}"
          name: guest-console-log
          resources:
            requests: {cpu: "{{ '15m' if guaranteed else '5m' }}", memory: "{{ '60M' if guaranteed else '35M' }}"}
            limits: {cpu: 15m, memory: 60M}
    template:
    - metadata: {labels: "{{ spec.template.metadata.labels }}"}
      spec: >-
        {{ vmi | pick('nodeSelector', 'affinity', 'tolerations', 'topologySpreadConstraints', 'priorityClassName',
        'schedulerName') }}
    - spec:
        nodeSelector: {kubernetes.io/arch: "{{ vmi.architecture }}", cpumanager: "{{ true if dedicated }}"}
        volumes:
        - $each: "{{ vmi.volumes }}"
          $let: {claim: "{{ item.persistentVolumeClaim.claimName or item.dataVolume.name }}"}
          $if: "{{ claim }}"
          name: "{{ item.name }}"
          persistentVolumeClaim: {claimName: "{{ claim }}"}
        containers:
        - name: compute
          resources:
            requests: {cpu: "{{ cores or requests.cpu or limits.cpu or vcpus / 10 }}", memory: "{{ total }}"}
            limits:
              $merge:
              - cpu: "{{ cores or limits.cpu }}"
                memory: "{{ total if dedicated else (limits.memory | quantity | ceil) + overhead if limits.memory }}"
              - {$if: "{{ page }}", "hugepages-{{ page }}": "{{ memory }}"}
              - $each: "{{ passed }}"
                "{{ item.deviceName }}": "{{ passed | selectattr('deviceName', 'eq', item.deviceName) | list | length }}"
    assumes: that every node runs virt-handler and has KVM, and a tenth of a core for each virtual CPU
  objects:
  - $each: "{{ spec.dataVolumeTemplates if runs }}"
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: "{{ item.metadata.name }}"}
    spec:
      $merge:
      - {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - "{{ item.spec.pvc or item.spec.storage }}"

- {group: kubevirt.io, kind: VirtualMachineInstance, ignored: true}
- {group: instancetype.kubevirt.io, kind: VirtualMachineInstancetype}
- {group: instancetype.kubevirt.io, kind: VirtualMachineClusterInstancetype, scope: Cluster}
