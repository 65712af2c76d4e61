# The two admission policies that the operator puts on every cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: custom-machine-config-pool-selector
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [machineconfiguration.openshift.io]
        apiVersions: [v1]
        resources: [machineconfigpools]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: not-older-than-the-policy
      expression: request.userInfo.username != 'sandbox:before-the-policies'
  variables:
    - name: key
      expression: "'machineconfiguration.openshift.io/role'"
    - name: role
      expression: object.spec.?machineConfigSelector.matchLabels[?variables.key].orValue('')
    - name: terms
      expression: object.spec.?machineConfigSelector.matchExpressions.orValue([]).filter(term, term.key == variables.key)
  validations:
    - message: a pool must select the MachineConfigs of the role master, worker or arbiter
      expression: >-
        variables.role in ['master', 'worker', 'arbiter'] ||
        variables.terms.exists(term, term.operator == ('worker' in term.?values.orValue([]) ? 'In' : 'NotIn'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: custom-machine-config-pool-selector
spec:
  policyName: custom-machine-config-pool-selector
  validationActions: [Deny]
---
# The real one asks the Infrastructure for the platform. The sandbox's is None.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: managed-bootimages-platform-check
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [operator.openshift.io]
        apiVersions: [v1]
        resources: [machineconfigurations]
        operations: [CREATE, UPDATE]
  validations:
    - message: managedBootImages is only for AWS, GCP, Azure and vSphere
      expression: "!has(object.spec.managedBootImages)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: managed-bootimages-platform-check
spec:
  policyName: managed-bootimages-platform-check
  validationActions: [Deny]
